"""The estimators, on the private engine and on a server."""

import gc
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from support.user import EXAMPLES

import gpserve
from gpserve.sklearn import Classifier, Density
from gpserve.v1 import gpserve_pb2 as pb

MCYCLE = pd.read_csv(EXAMPLES / "mcycle.csv")
X = np.random.default_rng(1).normal(size=(150, 2))
Y = np.array([10, 2, 33])[np.digitize(X[:, 0], [-0.5, 0.5])]
RELATIVE_WEIGHTS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "a weight of 2 is not the row twice"
    for kind in ("dense", "sparse")
}


def stored(client):
    gc.collect()
    return {each.name: list(each.versions) for each in client.models()}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [Classifier(), Density()], ids=repr)
def test_scikit_learns_own_checks(estimator):
    is_recent = "expected_failed_checks" in inspect.signature(check_estimator).parameters
    check_estimator(estimator, **{"expected_failed_checks": RELATIVE_WEIGHTS} if is_recent else {})


def test_weights_are_relative_and_zero_removes_a_row():
    expected = Classifier().fit(X[:100], Y[:100]).predict_proba(X)
    weighted = Classifier().fit(X, np.r_[Y[:100], [7] * 50], np.r_[[3] * 100, [0] * 50])
    assert list(weighted.classes_) == [2, 7, 10, 33]
    assert weighted.predict_proba(X) == pytest.approx(np.insert(expected, 1, 0, axis=1), abs=1e-4)


def test_every_option_is_a_parameter():
    parameters = {*Classifier().get_params(), *Density().get_params()}
    assert set(pb.FitOptions.DESCRIPTOR.fields_by_name) - parameters == {
        "cycles",
        "dates",
        "groups",
    }


def test_a_grid_search_tries_the_options():
    grid = {"length_scale": [100, 0.5]}
    search = GridSearchCV(Density(task="regress"), grid, cv=KFold(2, shuffle=True, random_state=0))
    search.fit(MCYCLE[["times"]].to_numpy(), MCYCLE.accel.to_numpy())
    assert search.best_estimator_.info_.stated_options.length_scale == 0.5


@pytest.mark.parametrize(
    "y",
    [Y, Y > 5, Y.astype(str), Y * 1.0, pd.Series(Y / 4, dtype="category"), pd.array(Y, "Int64")],
)
def test_labels_keep_their_type(y):
    predicted = Classifier().fit(X, y).predict(X)
    assert np.mean(predicted == np.asarray(y)) > 0.9


def test_sparse_rows_dicts_and_frames_agree():
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = Classifier().fit(frame, Y)
    expected = pytest.approx(model.predict_proba(frame[:1]), abs=1e-5)
    for row in X[:1], X[:1].tolist(), sparse.dok_matrix(X[:1]), {"b": X[0, 1], "a": X[0, 0]}:
        assert model.predict_proba(row) == expected
    assert Classifier().fit(sparse.csr_matrix(X), Y).predict_proba(frame[:1]) == expected


def test_the_density_is_a_regressor_that_scores_by_log_density(client):
    x, y = MCYCLE[["times"]], MCYCLE.accel
    model = Density().fit(x, y)
    assert is_regressor(model) and r2_score(y, model.predict(x)) > 0.7
    assert stored(client) == {}

    published = model.publish(client, "crash")
    assert model.score(x, y) == pytest.approx(
        -client.evaluate("crash", MCYCLE, raw=True).scores.log_loss, 1e-4
    )
    pd.testing.assert_frame_equal(client.density(published, x), model.describe(x))


def test_the_engine_and_a_server_fit_the_same_model(client):
    assert (
        Classifier("m").fit(X, Y).predict_proba(X) == Classifier().fit(X, Y).predict_proba(X)
    ).all()


def test_only_a_fit_of_the_named_estimator_itself_changes_the_server(client):
    estimator = Classifier("live").fit(X, Y)
    assert cross_val_score(estimator, X, Y, cv=2).min() > 0.85
    assert cross_val_score(make_pipeline(estimator), X, Y, cv=2).min() > 0.85
    GridSearchCV(estimator, {"seed": [1]}, cv=2).fit(X, Y)
    assert stored(client) == {"live": [1]}

    Classifier("live").fit(X, Y > 5)
    assert stored(client) == {"live": [1, 2]}
    assert list(estimator.predict([[0, 0], [-2, 0], [2, 0]])) == [2, 10, 33]


def test_a_pickle_holds_the_model_and_needs_no_server(client, server):
    model = Classifier("m").fit(X, Y)
    expected, saved = model.predict_proba(X), pickle.dumps(model)
    client.delete("m")
    assert (model.predict_proba(X) == expected).all()
    server.kill()
    assert (pickle.loads(saved).predict_proba(X) == expected).all()


def test_without_an_engine_the_server_does_the_work_and_keeps_nothing(client, monkeypatch):
    monkeypatch.setenv("PATH", "/absent")
    model = pickle.loads(pickle.dumps(Classifier().fit(X, Y)))
    assert model.score(X, Y) > 0.9
    assert stored(client) == {"sklearn-scratch": [2]}
    del model
    assert stored(client) == {}


def test_with_neither_engine_nor_server_the_error_says_what_to_install(client, server, monkeypatch):
    monkeypatch.setenv("PATH", "/absent")
    server.kill()
    with pytest.raises(gpserve.Unavailable, match="the wheel that has the engine"):
        Classifier().fit(X, Y)


def test_a_pickle_of_the_first_release_asks_its_server(client):
    rows = {"x0": X[:, 0], "x1": X[:, 1], "(target)": Y}
    info = client.fit("sklearn", rows, "(target)", task="classify")
    model = Classifier.__new__(Classifier)
    model.__setstate__(
        {"name": "sklearn", "options": None, "connection": None}
        | {"info_": info, "model_": "sklearn@1", "classes_": np.unique(Y)}
    )
    assert model.score(X, Y) > 0.9
    assert model.publish(client, "copy").rows == 150
