"""Tables in files. pyarrow reads Parquet, and a server finds the cells of any other file."""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import cells
from .transport import Transport
from .v1 import gpserve_pb2 as pb

File = str | os.PathLike[str]

# Keys of a frame's attrs. A mark that is only likely yields to what a model has learned.
DECIMAL_MARK = "gpserve.decimal_mark"
LIKELY_DECIMAL_MARK = "gpserve.likely_decimal_mark"
NOTES = "gpserve.notes"  # Every frame of a file without types has this one.
BAD_ROWS = "gpserve.bad_rows"

BYTES_IN_A_PART = 1 << 19
# The server has the same limit for the files that it reads.
CELLS_OF_ANY_FILE, CELLS_FOR_A_BYTE = 4 << 20, 62


def read(path: File, transport: Transport, opening: pb.ReadFileRequest) -> pd.DataFrame:
    opening.name = os.fsencode(path).decode(errors="replace")
    if is_parquet(path):
        return read_parquet(path)
    data = Path(path).expanduser().read_bytes()

    def parts() -> Iterator[pb.ReadFileRequest]:
        yield opening
        for start in range(0, len(data), BYTES_IN_A_PART):
            yield pb.ReadFileRequest(data=data[start : start + BYTES_IN_A_PART])

    frame: pd.DataFrame = transport.call("ReadFile", parts, _gather)
    return frame


def is_parquet(path: File) -> bool:
    """A table of text may have a column named PAR1, but no NUL."""
    path = Path(path).expanduser()
    if not path.is_file():  # A pipe can be read only once.
        return path.is_dir()
    try:
        with _opened(path) as file:
            start: bytes = file.read(1 << 16)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False
    return start.startswith(b"PAR1") and b"\0" in start


def read_parquet(path: File) -> pd.DataFrame:
    """A file, or a folder of them, whose subfolders such as year=2024 become columns."""
    from pyarrow import dataset, parquet  # Optional, and slow to import.

    path = Path(path).expanduser()
    if path.is_dir():
        parts = dataset.dataset(path, format="parquet", partitioning="hive")
        if not parts.files:
            raise ValueError(f"{path} is a folder without Parquet files")
        _check_growth(path, parts.count_rows() * len(parts.schema), parts.files)
        return from_arrow(parts.to_table())
    with _opened(path) as file:
        whole = parquet.ParquetFile(file)
        _check_growth(path, whole.metadata.num_rows * whole.metadata.num_columns, [path])
        return from_arrow(whole.read())


def from_arrow(table: Any) -> pd.DataFrame:
    """An index that pandas stored under a name is a column, as it is in a CSV file."""
    # As floats, long integers beside a null would lose digits.
    frame: pd.DataFrame = table.to_pandas(integer_object_nulls=True)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def _opened(path: Path) -> Any:
    with path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if is_packed else path.open("rb")


def _check_growth(path: Path, count: int, parts: Iterable[File]) -> None:
    if count > CELLS_OF_ANY_FILE + CELLS_FOR_A_BYTE * sum(map(os.path.getsize, parts)):
        raise ValueError(
            f"{path} has {count:,} cells, which is over the limit for a file of its size; if that "
            "is right, pass pandas.read_parquet(path) instead"
        )


def _gather(replies: Iterator[pb.ReadFileResponse]) -> pd.DataFrame:
    parts: dict[str, list[cells.Cells]] = {}
    attrs: dict[str, Any] = {}
    rows = 0
    for reply in replies:
        chunk = reply.chunk
        for column in chunk.columns:
            parts.setdefault(column.name, []).append(_cells(column))
        for bad in chunk.bad_rows:
            attrs.setdefault(BAD_ROWS, {})[rows + bad.row - 1] = bad.reason
        rows += chunk.row_count
        attrs[NOTES] = list(reply.notes)
        marks = {
            DECIMAL_MARK: chunk.notation.decimal_mark,
            LIKELY_DECIMAL_MARK: reply.likely_decimal_mark,
        }
        attrs |= {key: mark for key, mark in marks.items() if mark}
    frame = pd.DataFrame({name: _series(each) for name, each in parts.items()}, range(rows))
    frame.attrs.update(attrs)
    return frame


def _cells(column: pb.Column) -> cells.Cells:
    if not (column.text and column.numbers):
        return column.text[:] or np.array(column.numbers[:])
    mixed = cells.Mixed(column.text)
    mixed.numbers = np.array(column.numbers[:])
    return mixed


def _series(parts: list[cells.Cells]) -> pd.Series:
    if any(isinstance(part, list) for part in parts):
        text: list[str] = []
        for part in parts:
            text += part if isinstance(part, list) else map(cells.label, part.tolist())
        series = pd.Series(text, dtype=object)
        if not any(isinstance(part, cells.Mixed) for part in parts):
            return series
        # A workbook's numbers stay numbers beside its text.
        values = np.concatenate([getattr(part, "numbers", part) for part in parts])
        return series.where(np.isnan(values), values)
    numbers = np.concatenate(parts)
    are_whole = not ((numbers % 1 > 0) | (np.abs(numbers) > cells.LARGEST_EXACT_INTEGER)).any()
    return pd.Series(numbers, dtype="Int64" if are_whole else None)
