"""Other libraries, with usual settings. Each has one thread, and none is tuned."""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, normalize

from . import features
from .datasets import Dataset
from .scores import LEVELS, Method, Model, log_loss

VALIDATION_SHARE = 0.15
MOST_ROUNDS, PATIENCE = 2000, 50

Encode = Callable[[pd.DataFrame], Any]
Booster = Callable[[Dataset, Dataset], tuple[Any, Encode]]


def installed(classify: bool) -> dict[str, Method]:
    boosters = {"CatBoost": _catboost, "LightGBM": _lightgbm}
    peers: dict[str, Method] = {
        name: functools.partial(_boosted, booster)
        for name, booster in boosters.items()
        # Imported here, so that no fit is charged for it.
        if importlib.util.find_spec(name.lower()) and importlib.import_module(name.lower())
    }
    if classify:
        return peers | {"logistic regression": _logistic, "histogram boosting": _histogram_boosting}
    return peers | {"quantile forest": _quantile_forest}


def _catboost(train: Dataset, valid: Dataset) -> tuple[Any, Encode]:
    import catboost

    typed = features.for_trees(train.x)

    def encode(x: pd.DataFrame) -> pd.DataFrame:
        return features.coded(typed(x))

    kind = catboost.CatBoostClassifier if train.classes else catboost.CatBoostRegressor
    # By default it makes costly statistics even of a category with three levels.
    model = kind(one_hot_max_size=16, thread_count=1, verbose=False, allow_writing_files=False)
    model.fit(
        encode(train.x),
        train.y,
        cat_features=features.categorical(typed(valid.x)),
        eval_set=(encode(valid.x), valid.y),
        early_stopping_rounds=PATIENCE,
    )
    return model, encode


def _lightgbm(train: Dataset, valid: Dataset) -> tuple[Any, Encode]:
    import lightgbm

    encode = features.for_trees(train.x)
    kind = lightgbm.LGBMClassifier if train.classes else lightgbm.LGBMRegressor
    model = kind(n_estimators=MOST_ROUNDS, learning_rate=0.05, n_jobs=1, verbose=-1)
    model.fit(
        encode(train.x),
        train.y,
        eval_set=[(encode(valid.x), valid.y)],
        callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
    )
    return model, encode


def _boosted(booster: Booster, data: Dataset) -> Model:
    """A booster gives only a mean, so a forest learns the quantiles of its held-out errors."""
    train, valid = _hold_out(data)
    model, encode = booster(train, valid)
    if data.classes:
        return _classifier(model, encode, data.classes)
    matrix = features.as_matrix(train.x)

    def beside_means(x: pd.DataFrame) -> np.ndarray:
        return np.column_stack([model.predict(encode(x)), matrix(x)])

    known = beside_means(valid.x)
    errors = _forest(known, valid.y.to_numpy() - known[:, 0], leaf=20)

    def predict(x: pd.DataFrame) -> np.ndarray:
        asked = beside_means(x)
        return asked[:, :1] + errors(asked)

    return Model(predict)


def _logistic(data: Dataset) -> Model:
    encode, (train, valid) = features.as_matrix(data.x), _hold_out(data)

    def fit(rows: Dataset, strength: float) -> Model:
        model = LogisticRegression(C=strength, max_iter=500).fit(encode(rows.x), rows.y)
        return _classifier(model, encode, data.classes)

    def loss(strength: float) -> float:
        return log_loss(fit(train, strength).predict(valid.x), valid.y.to_numpy())

    return fit(data, min(np.logspace(-2, 2, 5), key=loss))


def _histogram_boosting(data: Dataset) -> Model:
    encode, counts = features.as_matrix(data.x), data.y.value_counts()
    can_stratify = counts.min() > 1 and VALIDATION_SHARE * len(data) >= len(counts)
    model = HistGradientBoostingClassifier(
        max_iter=MOST_ROUNDS if can_stratify else 100,
        early_stopping=bool(can_stratify),
        validation_fraction=VALIDATION_SHARE,
        random_state=0,
    )
    return _classifier(model.fit(encode(data.x), data.y), encode, data.classes)


def _quantile_forest(data: Dataset) -> Model:
    encode = features.as_matrix(data.x)
    quantiles = _forest(encode(data.x), data.y.to_numpy(), leaf=3)
    return Model(lambda x: quantiles(encode(x)))


def _forest(x: np.ndarray, y: np.ndarray, leaf: int) -> Callable[[np.ndarray], np.ndarray]:
    """In each tree, the training rows in a row's leaf share one vote."""
    order = np.argsort(y, kind="stable")
    x, y = x[order], y[order]
    forest = ExtraTreesRegressor(100, min_samples_leaf=leaf, max_features=0.5, random_state=0)
    leaves = OneHotEncoder()
    votes = normalize(leaves.fit_transform(forest.fit(x, y).apply(x)).T.tocsr(), "l1")

    def quantiles(asked: np.ndarray) -> np.ndarray:
        found = []
        for row in (leaves.transform(forest.apply(asked)) @ votes).sorted_indices():
            cdf = row.data.cumsum() / row.data.sum()
            found.append(y[row.indices[cdf.searchsorted(LEVELS)]])
        return np.array(found)

    return quantiles


def _hold_out(data: Dataset) -> tuple[Dataset, Dataset]:
    """The last rows: random ones, or in a forward split the latest. No class loses its first."""
    is_held = np.arange(len(data)) >= (1 - VALIDATION_SHARE) * len(data)
    if data.classes:
        is_held &= data.y.duplicated().to_numpy()
    return data.take(~is_held), data.take(is_held)


def _classifier(model: Any, encode: Encode, classes: int) -> Model:
    """A class that the training rows lack gets no probability."""
    positions = np.asarray(model.classes_, int)
    return Model(lambda x: model.predict_proba(encode(x)) @ np.eye(classes)[positions])
