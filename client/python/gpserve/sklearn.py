"""gpserve's models as scikit-learn estimators, for pipelines and cross-validation."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from . import tables
from .client import Client

TARGET = "(target)"
WEIGHT = "(weight)"


class _Estimator(BaseEstimator):
    """Each fit stores a new version of `name`, and the estimator keeps to that version.

    `connection` holds the arguments of Client, and `options` the keywords of Client.fit.
    """

    def __init__(
        self,
        name: str = "sklearn",
        options: dict[str, Any] | None = None,
        connection: dict[str, Any] | None = None,
    ) -> None:
        self.name = name
        self.options = options
        self.connection = connection

    def _client(self) -> Client:
        return Client(**self.connection or {})

    def _fit(self, X: Any, y: Any, sample_weight: Any, task: str) -> None:
        added = {TARGET: np.asarray(y)}
        options = {"task": task} | (self.options or {})
        if sample_weight is not None:
            added[WEIGHT] = np.asarray(sample_weight)
            options["weight"] = WEIGHT
        with self._client() as client:
            self.info_ = client.fit(self.name, _with_columns(X, added), TARGET, **options)
        self.model_ = f"{self.info_.name}@{self.info_.version}"


class Classifier(ClassifierMixin, _Estimator):
    """Class probabilities. The columns of predict_proba follow `classes_`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Classifier":
        self._fit(X, y, sample_weight, "classify")
        self.classes_ = np.unique(np.asarray(y)[~pd.isna(np.asarray(y))])
        return self

    def predict_proba(self, X: Any) -> tables.Floats:
        check_is_fitted(self)
        with self._client() as client:
            answer = client.predict(self.model_, X)
        names = [f"p_{label}" for label in tables.as_text(pd.Series(self.classes_))]
        # The model does not know a class whose rows all had weight 0.
        return np.asarray(answer.reindex(columns=names, fill_value=0), dtype=np.float64)

    def predict(self, X: Any) -> Any:
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]


class Density(_Estimator):
    """The distribution of a numeric y given X. Its score is the mean log density."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Density":
        self._fit(X, y, sample_weight, "density")
        return self

    def describe(self, X: Any, **keywords: Any) -> pd.DataFrame:
        """Client.density, for this model."""
        check_is_fitted(self)
        with self._client() as client:
            return client.density(self.model_, X, **keywords)

    def predict(self, X: Any) -> tables.Floats:
        return np.asarray(self.describe(X, quantiles=())["mean"])

    def score_samples(self, X: Any, y: Any) -> tables.Floats:
        rows = _with_columns(X, {TARGET: np.asarray(y)})
        return np.asarray(self.describe(rows, quantiles=())["log_density"])

    def score(self, X: Any, y: Any) -> float:
        return float(self.score_samples(X, y).mean())


def _with_columns(X: Any, columns: dict[str, Any]) -> pd.DataFrame:
    return tables.as_frame(X).assign(**columns)
