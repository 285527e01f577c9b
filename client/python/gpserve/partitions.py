"""Frames that Spark or Dask holds in partitions. Neither library is imported for other tables."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd

from . import errors

MAX_ROWS = 20_000_000  # the server's limit for a table

Parts = Callable[[], Iterator[pd.DataFrame]]


class Distributed(Protocol):
    def count(self) -> int: ...

    def sample(self, share: float, seed: int) -> contextlib.AbstractContextManager["Distributed"]:
        """Keeps each row with this chance. The workers hold the sample while it is open."""

    def collect(self) -> pd.DataFrame: ...

    def __iter__(self) -> Iterator[pd.DataFrame]:
        """The rows in order, a part at a time."""


class DaskFrame:
    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def count(self) -> int:
        return len(self._frame)

    @contextlib.contextmanager
    def sample(self, share: float, seed: int) -> Iterator["DaskFrame"]:
        # Dask's own sample rounds the size of each partition, and shuffles its rows.
        def thin(part: pd.DataFrame, partition_info: Any = None) -> pd.DataFrame:
            random = np.random.default_rng([seed, partition_info["number"]])
            return part[random.random(len(part)) < share]

        yield DaskFrame(self._frame.map_partitions(thin, meta=self._frame._meta).persist())

    def collect(self) -> pd.DataFrame:
        return self._frame.compute()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return (part.compute() for part in self._frame.to_delayed())


def distributed(source: Any) -> Distributed | None:
    """None, unless it is a frame of Spark or Dask."""
    if hasattr(type(source), "mapInArrow"):
        from .spark.frames import SparkFrame

        return SparkFrame(source)
    if hasattr(type(source), "map_partitions") and source.ndim == 2:
        return DaskFrame(source)
    return None


@contextlib.contextmanager
def at_most(frame: Distributed, max_rows: int | None, seed: int) -> Iterator[Parts]:
    """The parts of a frame, or with a warning those of a sample of `max_rows`, in their order."""
    limit = MAX_ROWS if max_rows is None else max_rows
    if not (isinstance(limit, int | np.integer) and 0 < limit <= MAX_ROWS):
        raise ValueError(f"max_rows must be a whole number from 1 to {MAX_ROWS:,}, not {limit!r}")
    total = frame.count()
    if total <= limit:
        yield lambda: iter(frame)
        return
    errors.warn(
        f"the frame has {total:,} rows, so the fit takes a random sample of {limit:,}, with "
        f"seed {seed}",
        errors.FitWarning,
    )
    # The size of the workers' sample is random, so they take a few too many, which are left out.
    share = min(1.0, (math.sqrt(limit) + 4) ** 2 / total)
    with frame.sample(share, seed) as sample:
        size = sample.count()
        surplus = np.random.default_rng(seed).choice(size, max(size - limit, 0), replace=False)
        yield lambda: _without(sample, surplus)


def _without(frame: Distributed, positions: Any) -> Iterator[pd.DataFrame]:
    start = 0
    for part in frame:
        yield part[~np.isin(np.arange(start, start + len(part)), positions)]
        start += len(part)
