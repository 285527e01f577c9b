"""gpserve's models as scikit-learn estimators."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from . import cells
from .client import Client
from .fitted import FittedModel, Host
from .questions import pinned
from .rows import Rows, as_column, as_rows, has_names
from .v1 import gpserve_pb2 as pb

TARGET = "(target)"
WEIGHT = "(weight)"

_IS_RENAMED = "ensure_all_finite" in inspect.signature(check_array).parameters  # in 1.6
_ALLOW_MISSING = {"ensure_all_finite" if _IS_RENAMED else "force_all_finite": False}


class _ClonesName(str):
    """A name as clone() hands it on. A clone is a trial, so it stores nothing under its name."""


class _Connection(dict[str, Any]):
    """Arguments of Client, which print without the token and are shared between clones."""

    def __repr__(self) -> str:
        return repr({name: "..." if name == "token" else value for name, value in self.items()})

    def __deepcopy__(self, _: object) -> "_Connection":
        return _Connection(self)  # gRPC's credentials cannot be copied.


@dataclasses.dataclass(repr=False, eq=False)
class _Estimator(BaseEstimator):
    """Without a `name` or a `connection`, the private engine does the work.

    With a `name`, each fit stores a version of it on a server, unless the estimator is a clone.
    `connection` holds the arguments of Client. The rest are the keywords of Client.fit, where None
    is automatic, and `options` may hold more of them.
    """

    name: str | None = None
    options: dict[str, Any] | None = None
    connection: dict[str, Any] | None = None
    _: dataclasses.KW_ONLY
    ignore: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    text: Sequence[str] | None = None
    monotone: Mapping[str, str] | None = None
    monotone_label: Any = None
    periodic: Mapping[str, Any] | None = None
    time: str | None = None
    group: str | Sequence[str] | None = None
    weight: str | None = None
    count: str | None = None
    na: Sequence[Any] | None = None
    not_na: Sequence[str] | None = None
    bad_rows: str | None = None
    date_format: str | None = None
    decimal_mark: str | None = None
    seed: int | None = None
    effort: str | None = None
    time_budget_seconds: float | None = None
    anchors: int | None = None
    kernel: str | None = None
    length_scale: float | None = None
    amplitude: float | None = None
    hyper: str | None = None
    inference: str | None = None
    inputs: str | None = None
    trees: str | None = None
    updatable: bool | None = None
    progress: bool | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        if type(self.name) is str:
            params["name"] = _ClonesName(self.name)
        if type(self.connection) is dict:
            params["connection"] = _Connection(self.connection)
        return params

    def set_params(self, **params: Any) -> Any:
        """Only clone() makes a trial, and it does not come this way."""
        if isinstance(params.get("name"), _ClonesName) and not isinstance(self.name, _ClonesName):
            params["name"] = "".join(params["name"])
        return super().set_params(**params)

    @property
    def feature_importances_(self) -> cells.Floats:
        """Each feature's relevance. They sum to 1, or are all 0 if none matters."""
        shares = {each.name: each.relevance for each in self._fitted().info.columns}
        return np.array([shares.get(name, 0.0) for name in self._names])

    def publish(self, client: Client, name: str) -> pb.ModelInfo:
        """Stores the fitted model on a server, as the latest version of `name`."""
        return client.import_(name, self.export())

    def export(self) -> bytes:
        """The fitted model's file, which holds training rows."""
        return self._fitted().file()

    def explain(self, X: Any, **keywords: Any) -> pd.DataFrame:
        """Client.explain, for this model."""
        return self._ask(Client.explain, self._rows(X), **keywords)

    def _fit(self, X: Any, y: Any, sample_weight: Any, task: str) -> None:
        X = self._opened(X)
        rows = _table(X)
        if rows.length < 2:
            raise ValueError(f"X has {rows.length} sample(s), and a fit needs more")
        names = list(rows.columns)
        options = {"task": task} | self._stated() | (self.options or {})
        target = getattr(y, "name", None)
        if not (isinstance(target, str) and target.strip()) or rows.named(target):
            target = TARGET
        rows = rows.with_column(target, y)
        if sample_weight is not None:
            weights = np.asarray(sample_weight, dtype=np.float64)
            if weights.ndim != 1 or not weights.any():
                raise ValueError("sample_weight must have one number for each row, not all zero")
            rows, options["weight"] = rows.with_column(WEIGHT, weights), WEIGHT
        name = None if isinstance(self.name, _ClonesName) else self.name
        self._model = FittedModel.fit(
            name, self._is_on_server(), self.connection, rows, target=target, **options
        )
        self._names = names
        self.info_ = self._model.info
        self.model_ = pinned(self.info_)
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        labels = X.columns if isinstance(X, pd.DataFrame) else ()
        if has_names(X) and all(isinstance(label, str) for label in labels):
            self.feature_names_in_ = np.array(names, dtype=object)

    def _is_on_server(self) -> bool:
        return self.name is not None or self.connection is not None

    def _opened(self, X: Any) -> Any:
        """A path becomes a frame."""
        if not isinstance(X, str | os.PathLike):
            return X
        with Host(self.connection or {} if self._is_on_server() else None).client as client:
            return client.read(X)

    def _stated(self) -> dict[str, Any]:
        params = self.get_params(deep=False)
        others = ("name", "options", "connection")
        return {
            key: value for key, value in params.items() if key not in others and value is not None
        }

    def _fitted(self) -> FittedModel:
        check_is_fitted(self)
        if not hasattr(self, "_model"):  # A pickle of release 0.1 holds only the version's name.
            self._model = FittedModel(self.info_, None, self.connection)
            self._names = [column.name for column in self.info_.columns if column.name != WEIGHT]
        return self._model

    def _rows(self, X: Any) -> Rows:
        """Columns match by name if both sides have names, and otherwise by position."""
        self._fitted()
        X = self._opened(X)
        rows = _table(X)
        shares_a_name = any(map(rows.named, self._names))
        if has_names(X) and (shares_a_name or hasattr(self, "feature_names_in_")):
            return rows
        if len(rows.columns) != len(self._names):
            raise ValueError(
                f"X has {len(rows.columns)} features, but {type(self).__name__} is expecting "
                f"{len(self._names)} features as input"
            )
        renamed = dict(zip(self._names, rows.columns.values(), strict=True))
        return dataclasses.replace(rows, columns=renamed)

    def _ask(self, method: Any, rows: Rows, **keywords: Any) -> pd.DataFrame:
        return self._fitted().ask(functools.partial(method, rows=rows, **keywords))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        accepted = tags.input_tags
        accepted.allow_nan = accepted.sparse = accepted.string = True
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """The same, for scikit-learn before 1.6."""
        return {
            "allow_nan": True,
            "X_types": ["2darray", "sparse", "string"],
            "_xfail_checks": {"check_sample_weights_invariance": "row order moves the 7th digit"},
        }


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Classifier(ClassifierMixin, _Estimator):
    """Class probabilities. The columns of predict_proba follow `classes_`."""

    link: str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Classifier":
        y = _target(y)
        labels = np.asarray(y[pd.notna(y)])
        if (
            labels.dtype.kind == "f"
            and not cells.is_categorical(y)
            and (labels != labels.round()).any()
        ):
            raise ValueError(
                "Unknown label type: continuous. Use Density, or give y the dtype category"
            )
        classes = np.unique(labels)
        self._fit(X, y, sample_weight, "classify")
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> cells.Floats:
        answer = self._ask(Client.predict, self._rows(X))
        # The model does not know a class whose rows all had weight 0.
        probabilities = np.zeros((len(answer), len(self.classes_)))
        positions = _positions([each.label for each in self.info_.classes], self.classes_)
        for position, each in zip(positions, self.info_.classes, strict=True):
            probabilities[:, position] = answer[f"p_{each.label}"]
        return probabilities

    def predict_log_proba(self, X: Any) -> cells.Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Any:
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Density(RegressorMixin, _Estimator):
    """The distribution of a numeric y given X. It predicts the mean, and scores by log density."""

    task: str | None = None
    exposure: str | None = None
    censored: str | None = None
    lower_bound: float | None = None
    upper_bound: float | None = None
    family: str | None = None
    form: str | None = None
    base: str | None = None
    base_location: float | None = None
    base_scale: float | None = None
    tails: str | None = None
    mean: str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Density":
        self._fit(X, _target(y), sample_weight, "density")
        return self

    def describe(self, X: Any, **keywords: Any) -> pd.DataFrame:
        """Client.density, for this model."""
        return self._ask(Client.density, self._rows(X), **keywords)

    def predict(self, X: Any) -> npt.NDArray[Any]:
        return np.array(self.describe(X, quantiles=())["mean"])

    def log_density(self, X: Any, y: Any) -> cells.Floats:
        rows = self._rows(X).with_column(self.info_.target, _target(y))
        return np.array(self._ask(Client.density, rows, quantiles=())["log_density"])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean log density, and not R squared."""
        return float(np.average(self.log_density(X, y), weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # The checks would read the score as R squared.
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return {"poor_score": True}


def _table(X: Any) -> Rows:
    if has_names(X):
        return as_rows(X)
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # so that numbers beside strings stay numbers
    return as_rows(check_array(X, accept_sparse="csr", dtype=None, **_ALLOW_MISSING))


def _target(y: Any) -> Any:
    """A Series or a 1-d array."""
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    if getattr(y, "ndim", 1) == 1 and isinstance(column := as_column(y), pd.Series):
        return column
    values = np.asarray(y)
    if values.ndim != 1:
        return column_or_1d(values, warn=True)
    return pd.Series(values, name=y.name) if hasattr(y, "name") else values


def _positions(labels: list[str], classes: npt.NDArray[Any]) -> list[int]:
    """Where the server's labels are among the classes. It may have tidied their spelling."""
    spelled = [cells.label(each) for each in classes]
    known = {_meaning(label): position for position, label in enumerate(spelled)}
    known |= {label: position for position, label in enumerate(spelled)}
    return [known[label if label in known else _meaning(label)] for label in labels]


def _meaning(label: str) -> float | str:
    try:
        return float(label)
    except ValueError:
        return cells.fold(label)
