"""From a column of any dtype to the API's numbers or text. Only the server reads text."""

import datetime
import decimal
import math
import numbers
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

Floats = npt.NDArray[np.float64]
Cells = Floats | list[str]

LARGEST_EXACT_INTEGER = 2**53
DAY = np.timedelta64(1, "D")
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]*")  # written just as its integer would be
DIGITS = re.compile(r"-?[0-9]+")


class Mixed(list[str]):
    """Text, some of whose cells spell numbers. So that 1.234 is never thousands, they are
    sent as numbers too.
    """

    numbers: Floats


def encode(column: Any) -> Cells:
    """Takes a list, a 1-d array or a Series."""
    if isinstance(column, list):
        return _from_objects(column)
    if isinstance(column, np.ndarray):
        return _from_array(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _spread(encode(column.cat.categories.to_series()), column.cat.codes.to_numpy())
    if column.dtype.kind == "b" and column.count():
        truths = column.to_numpy(dtype=bool, na_value=False)
        return _spread(["False", "True"], np.where(column.isna(), -1, truths))
    if isinstance(column.dtype, pd.StringDtype) and column.count():
        return list(column.to_numpy(dtype=object, na_value="").tolist())
    if isinstance(column.dtype, np.dtype):
        return _from_array(column.to_numpy())
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return _from_array(column.dt.tz_convert(None).to_numpy())
    if column.dtype.kind in "iuf":
        floats: Floats = column.to_numpy(dtype=np.float64, na_value=np.nan)
        if column.dtype.kind == "f" or not (np.abs(floats) >= LARGEST_EXACT_INTEGER).any():
            return floats
    return _from_objects(column.to_numpy(dtype=object).tolist())


def is_categorical(column: Any) -> bool:
    """Whether the dtype is pandas's category, or Arrow's dictionary."""
    dtype = getattr(column, "dtype", None)
    arrow_type = getattr(dtype, "pyarrow_dtype", None)
    return isinstance(dtype, pd.CategoricalDtype) or hasattr(arrow_type, "index_type")


def label(value: Any) -> str:
    """A cell as text. 7.0 is "7", since one missing value turns whole numbers into floats."""
    cell = value if type(value) in (str, float) else _cell(value)
    if isinstance(cell, str):
        return cell
    if math.isnan(cell):
        return ""
    return str(int(cell)) if cell.is_integer() else repr(cell)


def all_match(pattern: re.Pattern[str], cells: Iterable[str]) -> bool:
    """Whether some cells are filled, and all those match."""
    filled = set(cells) - {""}
    return bool(filled) and all(map(pattern.fullmatch, filled))


def fold(name: str) -> str:
    """What is left of a name or a label without its case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def days(date: Any) -> float:
    """Days since 1970, of a date or of its ISO 8601 text."""
    moment = np.datetime64(date.removesuffix("Z")) if isinstance(date, str) else _as_numpy(date)
    return float((moment - np.datetime64(0, "D")) / DAY)


def dates(counts: Any) -> npt.NDArray[Any]:
    """Days since 1970, as dates. A double holds them to far better than a millisecond."""
    stamps = np.round(np.asarray(counts, dtype=np.float64) * 86_400_000).astype("datetime64[ms]")
    try:
        return np.asarray(pd.DatetimeIndex(stamps))
    except pd.errors.OutOfBoundsDatetime:  # Before pandas 2, the years end with 2262.
        return np.asarray(stamps, dtype=object)


def _from_array(values: npt.NDArray[Any]) -> Cells:
    kind = values.dtype.kind
    if kind == "M":
        text = np.datetime_as_string(values, unit="auto")
        return list(np.where(np.isnat(values), "", text).tolist())
    if kind == "m":
        return np.asarray(values / DAY)
    if kind in "iuf":
        floats = values.astype(np.float64, copy=False)
        if kind == "f" or not (np.abs(floats) >= LARGEST_EXACT_INTEGER).any():
            return floats
    return _from_objects(values.tolist())


def _from_objects(values: list[Any]) -> Cells:
    """Numbers if every filled cell is one, and otherwise text."""
    cells: list[Any] = [each if type(each) in (str, float) else _cell(each) for each in values]
    kinds = set(map(type, cells))
    if str not in kinds:
        return np.array(cells, dtype=np.float64)
    text = list(map(label, cells))
    if float not in kinds:
        return text
    mixed = Mixed(text)
    mixed.numbers = np.array([math.nan if isinstance(cell, str) else cell for cell in cells])
    return text if np.isnan(mixed.numbers).all() else mixed


def _cell(value: Any) -> float | str:
    if value is None or value is pd.NA or value is pd.NaT:
        return math.nan
    if isinstance(value, bool | np.bool_ | str):
        return str(value)
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return float(_as_numpy(value) / DAY)
    if isinstance(value, numbers.Integral):
        return float(value) if abs(int(value)) <= LARGEST_EXACT_INTEGER else str(value)
    if isinstance(value, decimal.Decimal):
        return _cell(int(value)) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, numbers.Complex):
        raise ValueError("complex numbers cannot be cells")
    if isinstance(value, datetime.date | np.datetime64 | pd.Period):
        return _from_array(np.array([_as_numpy(value)]))[0]
    if isinstance(value, datetime.time):
        return value.replace(tzinfo=None).isoformat()
    return value.decode() if isinstance(value, bytes) else str(value)


def _as_numpy(moment: Any) -> Any:
    """A datetime64 in UTC, or a timedelta64."""
    if isinstance(moment, pd.Period):
        return moment.start_time.to_numpy()
    if isinstance(moment, pd.Timestamp | pd.Timedelta):
        return moment.to_numpy()
    if isinstance(moment, datetime.timedelta):
        return np.timedelta64(moment)
    if isinstance(moment, datetime.datetime) and (offset := moment.utcoffset()) is not None:
        return np.datetime64(moment.replace(tzinfo=None)) - np.timedelta64(offset)
    return moment if isinstance(moment, np.generic) else np.datetime64(moment)


def _spread(categories: Cells, codes: npt.NDArray[Any]) -> Cells:
    """The code of a missing value is -1."""
    if isinstance(categories, list):
        return list(np.array([*categories, ""], dtype=object)[codes].tolist())
    return np.asarray(np.append(categories, np.nan)[codes])
