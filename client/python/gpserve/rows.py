"""Rows in any of the forms that people have them, as named columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from . import cells, errors, files, partitions


@dataclass(frozen=True)
class Rows:
    """Each column is a list, a 1-d array or a Series, and is never changed."""

    columns: dict[str, Any]
    length: int
    index: pd.Index | None = None
    attrs: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def empty(cls, names: Iterable[str]) -> "Rows":
        return cls({name: [] for name in names}, 0)

    @property
    def is_from_file(self) -> bool:
        """Whether its text is that of a file without types, and not a program's strings."""
        return files.NOTES in self.attrs

    def labels(self) -> pd.Index:
        return pd.RangeIndex(self.length) if self.index is None else self.index

    def named(self, name: str) -> list[str]:
        """The columns that the server could take for `name`."""
        if name in self.columns:
            return [name]
        return [each for each in self.columns if cells.fold(each) == cells.fold(name)]

    def holds_strings(self, name: str) -> bool:
        """Whether the caller chose strings, to go by the first cell. A file has no such choice."""
        first = next(filter(cells.label, self.columns[name]), None)
        return isinstance(first, str) and not self.is_from_file

    def encode(self, names: Iterable[str]) -> dict[str, cells.Cells]:
        encoded = {}
        for name in names:
            try:
                encoded[name] = cells.encode(self.columns[name])
            except ValueError as error:
                raise errors.invalid_column(name, f"column {name!r}: {error}") from None
        return encoded

    def with_column(self, name: str, column: Any) -> "Rows":
        if len(column) != self.length:
            raise ValueError(f"there are {self.length} rows, but {name} has {len(column)} values")
        return replace(self, columns=self.columns | {name: column})


def as_rows(source: Any) -> Rows:
    """Anything but a path. An array's columns are named x0, x1 and so on."""
    if isinstance(source, Rows):
        return source
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if isinstance(source, Mapping):
        return _from_mapping(source)
    if isinstance(source, pd.Series):
        return _from_frame(source.to_frame())
    if spread := partitions.distributed(source):
        return _from_frame(spread.collect())
    if _library(source) == "polars":
        frame = (source.to_frame() if hasattr(source, "to_frame") else source).lazy().collect()
        return Rows({each.name: as_column(each) for each in frame.get_columns()}, frame.height)
    if _is_arrow(source):
        import pyarrow  # Optional, and slow to import.

        is_dataset = _library(source) == "pyarrow" and hasattr(source, "to_table")
        return _from_frame(
            files.from_arrow(source.to_table() if is_dataset else pyarrow.table(source))
        )
    if hasattr(source, "toarray"):  # sparse
        source = source.toarray()
    if isinstance(source, np.ndarray) and source.ndim == 2 and not hasattr(source, "mask"):
        named = {f"x{index}": column for index, column in enumerate(np.asarray(source).T)}
        return Rows(named, len(source))
    return _from_frame(pd.DataFrame(source), prefix="x")


def as_column(values: Any) -> Any:
    """One column of any library, in a form that Rows holds."""
    if isinstance(values, pd.Series | list):
        return values
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray | np.ma.MaskedArray):
        return pd.Series(values)
    if _library(values) == "pyarrow":
        return values.to_pandas(integer_object_nulls=True)
    if _library(values) == "polars":
        if str(values.dtype).startswith(("Categorical", "Enum")):
            return pd.Series(values.to_list(), dtype="category")
        is_exact = not (
            values.dtype.is_integer() and (values.null_count() or "128" in str(values.dtype))
        )
        return values.to_numpy() if is_exact else values.to_list()
    return np.asarray(values) if hasattr(values, "__array__") else list(values)


def has_names(source: Any) -> bool:
    """Whether the columns have names of their own, unlike those of an array."""
    if isinstance(source, list):
        return bool(source) and isinstance(source[0], Mapping)
    if isinstance(source, np.ndarray):
        return source.dtype.names is not None
    if partitions.distributed(source):
        return True
    is_table = isinstance(source, pd.DataFrame | pd.Series | Mapping) or _is_arrow(source)
    return (is_table and not hasattr(source, "toarray")) or _library(source) == "polars"


def _is_arrow(source: Any) -> bool:
    return _library(source) == "pyarrow" or hasattr(source, "__arrow_c_stream__")


def _library(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def _names(labels: Iterable[Any], prefix: str = "") -> list[str]:
    names = [each if isinstance(each, str) else f"{prefix}{each}" for each in labels]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise errors.invalid_column(repeated, f"two columns are named {repeated!r}")
    return names


def _from_frame(frame: pd.DataFrame, prefix: str = "") -> Rows:
    index = frame.index
    if len(index) == 1:  # A Series for each cell would cost more than the call.
        columns = [[cell] for cell in frame.to_numpy(dtype=object)[0]]
    else:
        columns = [column for _, column in frame.items()]
    names = _names(frame.columns.tolist(), prefix)
    return Rows(dict(zip(names, columns, strict=True)), len(index), index, frame.attrs)


def _from_mapping(source: Any) -> Rows:
    """A dict of columns, in which a single value stands for a whole column; or one row."""
    if hasattr(source, "toarray"):  # SciPy's dok_matrix is a dict.
        return as_rows(source.toarray())
    if any(isinstance(values, pd.Series | dict) for values in source.values()):
        return _from_frame(pd.DataFrame(dict(source)))  # which aligns them by their indexes
    given = dict(zip(_names(source), source.values(), strict=True))
    columns = {
        name: as_column(values)
        for name, values in given.items()
        if pd.api.types.is_list_like(values)
    }
    length = max(map(len, columns.values()), default=1)
    for name, column in columns.items():
        if len(column) != length or getattr(column, "ndim", 1) != 1:
            raise errors.invalid_column(name, f"column {name!r} must be a list of {length} values")
    for name, value in given.items():
        is_boxed = isinstance(value, np.ndarray)
        given[name] = (
            columns[name] if name in columns else [value[()] if is_boxed else value] * length
        )
    return Rows(given, length)
