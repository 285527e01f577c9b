"""A table as the peers need it. All that is learned comes from the training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

MOST_LEVELS = 100  # that get an indicator each. Phrases with more are also read as text.
TEXT_COMPONENTS = 50
# From version 2, pandas would otherwise demand of every date the form of the first.
ISO_8601 = {} if pd.__version__.startswith("1.") else {"format": "ISO8601"}


def for_trees(train: pd.DataFrame) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Floats and categories, with their gaps, under plain names."""
    encoders = {name: _encoder(column) for name, column in train.items()}

    def encode(x: pd.DataFrame) -> pd.DataFrame:
        columns = [each for name, encoder in encoders.items() for each in encoder(x[name])]
        return pd.DataFrame({f"c{number}": each for number, each in enumerate(columns)})

    return encode


def as_matrix(train: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
    """Indicators, and standardised numbers whose gaps are filled and marked."""
    typed = for_trees(train)
    known = typed(train)
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    levels = OneHotEncoder(
        max_categories=MOST_LEVELS, handle_unknown="infrequent_if_exist", sparse_output=False
    )
    encoder = make_column_transformer((levels, categorical(known)), remainder=numbers)
    encoder.fit(coded(known))
    return lambda x: encoder.transform(coded(typed(x)))


def categorical(typed: pd.DataFrame) -> list[str]:
    return list(typed.select_dtypes("category"))


def coded(typed: pd.DataFrame) -> pd.DataFrame:
    """Categories as whole numbers, with -1 for one that is missing or new."""
    return typed.assign(**{name: typed[name].cat.codes for name in categorical(typed)})


def _encoder(train: pd.Series) -> Callable[[pd.Series], list[Any]]:
    if train.dtype.kind in "iuf":
        return lambda column: [column.replace([np.inf, -np.inf], np.nan).to_numpy(float)]
    words = train.dropna().astype(str)
    if len(words) and words.str.match(r"\d{4}-\d\d-\d\d").all():
        return _calendar
    levels = pd.Index(words.unique())

    def category(column: pd.Series) -> list[Any]:
        return [pd.Categorical.from_codes(levels.get_indexer(_text(column)), levels)]

    if len(levels) <= MOST_LEVELS or words.str.contains(" ").mean() < 0.5:
        return category
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), max_features=50_000)
    topics = make_pipeline(grams, TruncatedSVD(TEXT_COMPONENTS, random_state=0)).fit(words)
    return lambda column: [*category(column), *topics.transform(_text(column)).T]


def _text(column: pd.Series) -> pd.Series:
    return column.astype(str).where(column.notna(), "")


def _calendar(column: pd.Series) -> list[Any]:
    dates = pd.DatetimeIndex(pd.to_datetime(_text(column), utc=True, errors="coerce", **ISO_8601))
    days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return [np.asarray(each, float) for each in (days, dates.month, dates.weekday, dates.hour)]
