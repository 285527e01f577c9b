"""From pandas and NumPy to the API's tables."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from .v1 import gpserve_pb2 as pb

Floats = npt.NDArray[np.float64]
Columns = dict[str, npt.NDArray[Any]]
CELLS_IN_A_MESSAGE = 1 << 17


def as_frame(rows: Any) -> pd.DataFrame:
    """Takes a DataFrame, a dict of columns, or an array, whose columns become x0, x1, ..."""
    frame = pd.DataFrame(rows).copy(deep=False)  # The caller's frame keeps its own names.
    prefix = "" if isinstance(rows, pd.DataFrame | pd.Series | Mapping) else "x"
    frame.columns = pd.Index(name if isinstance(name, str) else f"{prefix}{name}" for name in frame)
    if frame.columns.has_duplicates:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}")
    return frame


def holds_numbers(column: pd.Series) -> bool:
    return column.infer_objects().dtype.kind in "iufM"


def as_label(value: object) -> str:
    """7.0 is "7", because one missing value turns a column of whole numbers into floats."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def as_text(column: pd.Series) -> npt.NDArray[Any]:
    codes, values = pd.factorize(column)  # The code of a missing value is -1.
    return np.asarray(np.array([*map(as_label, values), ""], dtype=object)[codes])


def as_numbers(column: pd.Series) -> Floats:
    """Dates are days since 1970, as in the command line."""
    if column.dtype.kind == "M":
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta("1D")
    try:
        return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {column.name!r} must hold numbers: {error}") from None


def encode(frame: pd.DataFrame, names: Iterable[str], text: Collection[str]) -> Columns:
    return {name: (as_text if name in text else as_numbers)(frame[name]) for name in names}


def packed(values: Floats) -> bytes:
    """The wire form of Column.numbers. Protobuf parses it far faster than it takes floats."""
    header, size = bytearray([pb.Column.NUMBERS_FIELD_NUMBER << 3 | 2]), 8 * len(values)
    while size > 0x7F:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size]) + values.astype("<f8", copy=False).tobytes()


def table(columns: Columns, rows: range) -> pb.Table:
    message = pb.Table(row_count=len(rows))
    for name, values in columns.items():
        column, cells = message.columns.add(name=name), values[rows.start : rows.stop]
        if cells.dtype == object:
            column.text.extend(cells.tolist())
        else:
            column.MergeFromString(packed(cells))
    return message


def batches(rows: int, width: int) -> Iterator[range]:
    """Ranges of rows that each fit in a message. There is always one."""
    step = max(1, CELLS_IN_A_MESSAGE // (width + 1))
    return (range(start, min(start + step, rows)) for start in range(0, max(rows, 1), step))
