"""Tables with a target, and their splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets as bundled
from support import ROOT

FOLDS = 5
ROWS_TO_SCORE = 1000
FEWEST_ROWS = 20
MISSING = ["", "NA", "N/A", "NaN", "nan", "?"]


class BadTable(Exception):
    """A table that cannot be had, or cannot be scored."""


@dataclass(frozen=True)
class Dataset:
    """Classes are numbered from 0. A numeric target has no classes."""

    name: str
    x: pd.DataFrame
    y: pd.Series
    classes: int

    @classmethod
    def of(cls, name: str, frame: pd.DataFrame, target: str, classify: bool | None) -> "Dataset":
        """Rows without a target are left out. Words, or only two values, imply classes."""
        if target not in frame:
            raise BadTable(f"{name} has no column {target!r}")
        x = frame[frame[target].notna()].reset_index(drop=True)
        y = x.pop(target)
        if len(y) < FEWEST_ROWS or y.nunique() < 2 or x.columns.empty:
            raise BadTable(f"{name} needs a predictor, and {FEWEST_ROWS} rows whose targets vary")
        is_number = y.dtype.kind in "iuf"
        if classify or (classify is None and (not is_number or y.nunique() == 2)):
            return cls(name, x, pd.Series(y.factorize(sort=True)[0], name=target), y.nunique())
        if not (is_number and np.isfinite(y).all()):
            raise BadTable(f"{name}'s target, {target!r}, must be finite numbers")
        return cls(name, x, y.astype(float), 0)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Any) -> "Dataset":
        return replace(self, x=self.x.iloc[rows], y=self.y.iloc[rows])


Split = tuple[Dataset, Dataset]  # to fit, and to score


def random_splits(data: Dataset, seed: int) -> list[Split]:
    """Enough of the folds to score ROWS_TO_SCORE. Shuffling hides any order of the file."""
    folds = np.array_split(np.random.default_rng(seed).permutation(len(data)), FOLDS)
    wanted = min(FOLDS, -(-ROWS_TO_SCORE // len(folds[0])))
    return [
        (data.take(np.concatenate(folds[:k] + folds[k + 1 :])), data.take(folds[k]))
        for k in range(wanted)
    ]


def forward_splits(data: Dataset) -> list[Split]:
    cut = len(data) - len(data) // FOLDS
    return [(data.take(slice(cut)), data.take(slice(cut, None)))]


def read_csv(path: Path) -> pd.DataFrame:
    try:
        frame = pd.read_csv(path, keep_default_na=False, na_values=MISSING, low_memory=False)
    except (OSError, ValueError) as error:
        raise BadTable(f"{path}: {error}") from None
    if not isinstance(frame.index, pd.RangeIndex):  # pandas would shift the names in silence.
        raise BadTable(f"{path}: its rows have more cells than its header")
    return frame


def in_folder(folder: Path, target: str | None) -> Iterator[Dataset]:
    """A folder named classify or density states the task of the tables in it."""
    paths = sorted(folder.resolve().rglob("*.csv"))
    if not paths:
        raise BadTable(f"there is no .csv file in {folder}")
    for path in paths:
        frame = read_csv(path)
        classify = {"classify": True, "density": False}.get(path.parent.name)
        yield Dataset.of(path.stem, frame, target or frame.columns[-1], classify)


def from_debian(in_time_order: bool) -> Iterator[Dataset]:
    """docs/benchmarking.md has the credits."""

    def example(name: str) -> pd.DataFrame:
        frame = read_csv(ROOT / f"docs/examples/{name}.csv")
        # These are codes, which the peers would take for amounts.
        return frame.astype({code: "category" for code in ("state", "Subject") if code in frame})

    if in_time_order:
        yield Dataset.of("airline", example("airline"), "passengers", False)
        for name, time, target in ("cigar", "year", "sales"), ("sleep", "Days", "Reaction"):
            yield Dataset.of(name, example(name).sort_values(time, kind="stable"), target, False)
        return
    for name, target in ("penguins", "species"), ("digits", "digit"):
        yield Dataset.of(name, example(name), target, True)
    for name, classify in ("wine", True), ("breast_cancer", True), ("diabetes", False):
        yield Dataset.of(
            name, getattr(bundled, f"load_{name}")(as_frame=True).frame, "target", classify
        )
    for name, target in ("mcycle", "accel"), ("sleep", "Reaction"), ("cigar", "sales"):
        yield Dataset.of(name, example(name), target, False)
