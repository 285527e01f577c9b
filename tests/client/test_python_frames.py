"""Frames that come back, and the conventions of scikit-learn."""

import pickle
import tomllib

import numpy as np
import pandas as pd
import pytest
from support import ROOT

import gpserve
from gpserve.sklearn import Classifier

X = np.linspace(0, 10, 60).round(2)
ROWS = pd.DataFrame({"x": X, "shop": ["a", "b"] * 30, "y": (2 * X + np.sin(7 * X)).round(2)})


@pytest.fixture
def model(client):
    return client.fit("m", ROWS, "y", task="regress", kernel="matern52")


def test_verdicts_are_frames(client, model):
    reply, scores = client.evaluate(model, ROWS, raw=True), client.evaluate(model, ROWS)
    assert scores.loc["crps"].tolist() == [reply.scores.crps, reply.baseline.crps]
    assert "coverage_90" in scores.index and "brier" not in scores.index
    assert scores.attrs["rows"] == 60
    assert client.evaluate(model, ROWS, by="shop").loc[("b", "log_loss"), "rows"] == 30
    (same,) = client.compare(model, model, ROWS).to_dict("records")
    assert (same["first"], same["difference"], same["second_is_worse"]) == ("m@1", 0, False)
    drift = client.drift(model, ROWS.assign(x=X + 20))
    assert drift.attrs["drifted"] and drift.drifted["x"] and drift.index[-1] == "(predictions)"
    parts = client.backtest(ROWS, "y", time="x", origins=1, ignore="shop")
    assert parts.origin.iloc[-1] == "all" and {"horizon", "crps", "naive_crps"} <= set(parts)


def test_no_rows_get_no_answers(client, model):
    for ask in client.density, client.explain:
        for empty in ROWS[:0].drop(columns="y"), pd.DataFrame():
            assert list(ask(model, empty)) == list(ask(model, ROWS[:1].drop(columns="y")))
            assert ask(model, empty).empty


def test_kept_columns_come_first(client, model):
    rows = ROWS[:2].assign(mean=[5, 6]).set_axis([3, 3])
    answer = client.density(model, rows, keep=["shop", "mean"])
    assert answer.iloc[:, :2].to_dict("list") == {"shop": ["a", "b"], "input_mean": [5, 6]}


def test_a_search_checks_its_ranges(client, model):
    with pytest.raises(gpserve.InvalidInput, match="no predictor named 'z'"):
        client.search(model, {"x": (0, 1), "shop": "a", "z": (0, 1)})
    with pytest.raises(gpserve.InvalidInput, match="holds categories"):
        client.search(model, {"x": (0, 1), "shop": (0, 1)})


def test_a_client_pickles(client, model):
    with pickle.loads(pickle.dumps(client)) as copy:
        assert copy.describe("m") == model


def test_the_version_is_the_packages():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert gpserve.__version__ == project["version"]


def test_a_string_that_spells_missing_is_a_class():
    y = np.array(["NA", "null", "EU"])[(X // 3.4).astype(int)]
    rows = pd.DataFrame({0: X, 1: 1.0})
    model = Classifier().fit(rows, y)
    assert (model.predict(rows) == y).mean() > 0.9
    assert np.exp(model.predict_log_proba(rows)) == pytest.approx(model.predict_proba(rows))
    assert model.feature_importances_.tolist() == [1, 0]
    assert not hasattr(model, "feature_names_in_")


def test_an_estimator_still_stores_after_taking_its_own_parameters(client):
    model = Classifier("named")
    model.set_params(**model.get_params()).fit(ROWS[["x"]], X > 5)
    assert client.describe("named").version == 1
