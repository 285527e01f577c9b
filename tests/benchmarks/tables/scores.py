"""How a method is scored on a table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .datasets import Dataset, Split

LEVELS = np.arange(1, 20) / 20  # The ends bound the 90% interval.
LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Model:
    """`predict` gives a column for each class, or else a quantile for each of LEVELS.

    `claim` gives the fit's own estimate of its log loss, less that on some rows.
    """

    predict: Callable[[pd.DataFrame], np.ndarray]
    claim: Callable[[Dataset], float] = lambda _: math.nan


Method = Callable[[Dataset], Model]


@dataclass(frozen=True)
class Score:
    loss: float
    coverage: float
    claim: float
    seconds: float  # of CPU, for one fit


def log_loss(probabilities: np.ndarray, y: np.ndarray) -> float:
    return -np.log(probabilities[np.arange(len(y)), y].clip(LEAST_PROBABILITY)).mean()


def crps(quantiles: np.ndarray, y: np.ndarray) -> float:
    """Twice the mean pinball loss."""
    errors = y[:, np.newaxis] - quantiles
    return 2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()


def coverage(quantiles: np.ndarray, y: np.ndarray) -> float:
    return ((quantiles[:, 0] <= y) & (y <= quantiles[:, -1])).mean()


def score(method: Method, splits: Sequence[Split], cpu_clock: Callable[[], float]) -> Score:
    found = []
    for train, test in splits:
        start = cpu_clock()
        model = method(train)
        seconds = cpu_clock() - start
        answers, y = model.predict(test.x), test.y.to_numpy()
        if not np.isfinite(answers).all():
            raise ValueError("some of its answers are not finite")
        loss = (log_loss if test.classes else crps)(answers, y)
        covered = math.nan if test.classes else coverage(answers, y)
        found.append((loss, covered, model.claim(test), seconds))
    return Score(*np.average(found, axis=0, weights=[len(test) for _, test in splits]))
