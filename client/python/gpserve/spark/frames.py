"""Spark's frames as pandas's, by way of Arrow."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, functions

from ..cells import LARGEST_EXACT_INTEGER


def column(name: str) -> Column:
    """Unquoted, a name with a dot would be a field of a struct."""
    return functions.col("`{}`".format(name.replace("`", "``")))


def numbered(frame: DataFrame) -> DataFrame:
    """Spark's functions of whole frames fail on some names, so columns travel without theirs."""
    return frame.toDF(*(f"_{position}" for position in range(len(frame.columns))))


def to_pandas(table: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    """Picks dtypes that lose no digits, and that are encoded without a loop over the cells."""
    for position, values in enumerate(table.columns):
        if pa.types.is_decimal(values.type):
            # Arrow's direct cast is not always to the nearest double.
            floats = values.cast(pa.string()).cast(pa.float64())
            if (pc.max(pc.abs(floats)).as_py() or 0) < LARGEST_EXACT_INTEGER:
                table = table.set_column(position, table.column_names[position], floats)
    return table.to_pandas(date_as_object=False, types_mapper=_dtype, use_threads=False)


def _dtype(kind: pa.DataType) -> Any:
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return pd.StringDtype("pyarrow")
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None


class SparkFrame:
    """A partitions.Distributed."""

    def __init__(self, frame: DataFrame) -> None:
        self._frame = frame

    def count(self) -> int:
        return int(self._frame.count())

    @contextlib.contextmanager
    def sample(self, share: float, seed: int) -> Iterator["SparkFrame"]:
        sample = self._frame.sample(share, seed % 2**63).persist()
        try:
            yield SparkFrame(sample)
        finally:
            sample.unpersist()

    def collect(self) -> pd.DataFrame:
        return to_pandas(self._frame.toArrow())

    def __iter__(self) -> Iterator[pd.DataFrame]:
        """Spark streams only rows, so each batch becomes one row."""

        def pack(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, batch.schema) as writer:
                    writer.write_batch(batch)
                yield pa.record_batch({"batch": [sink.getvalue().to_pybytes()]})

        packed = numbered(self._frame).mapInArrow(pack, "batch binary")
        names = self._frame.columns
        for (batch,) in packed.toLocalIterator(prefetchPartitions=True):
            yield to_pandas(pa.ipc.open_stream(batch).read_all().rename_columns(names))
