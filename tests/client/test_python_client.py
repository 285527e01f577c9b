"""The Python client, installed by pip, against a real server."""

import io
import re

import grpc
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from support import ROOT
from support.user import EXAMPLES

MCYCLE = pd.read_csv(EXAMPLES / "mcycle.csv")
PENGUINS = pd.read_csv(EXAMPLES / "penguins.csv")


def printed(server, *arguments):
    return pd.read_csv(io.StringIO(server.cli(*arguments).stdout), float_precision="round_trip")


def assert_same(left, right):
    pd.testing.assert_frame_equal(left, right, check_dtype=False, check_exact=True)


def test_it_answers_as_the_command_line_does(client, server):
    client.fit("penguins", PENGUINS, "species")
    expected = printed(server, "predict", "penguins", EXAMPLES / "penguins.csv", "--band", 0.9)
    assert_same(client.predict("penguins", PENGUINS, band=0.9), expected)

    client.fit("crash", MCYCLE, "accel")
    flags = ["--quantiles", "0.025,0.5", "--samples", 2, "--seed", 3, "--anomaly"]
    assert_same(
        client.density("crash", MCYCLE, quantiles=[0.025, 0.5], samples=2, seed=3, anomaly=True),
        printed(server, "density", "crash", EXAMPLES / "mcycle.csv", *flags),
    )


def test_dates_and_categories_mean_the_same_as_in_a_file(client, server):
    days = pd.date_range("2024-01-01", periods=40)
    frame = pd.DataFrame(
        {"day": days, "shop": pd.Categorical([1, 2] * 20), "y": np.sqrt(range(40))}
    )
    info = client.fit("m", frame, "y", task="regress", kernel="matern52")
    assert (info.columns[0].minimum, info.columns[1].categories) == (19723, 2)

    asked = pd.DataFrame({"day": days[[5, 6]], "shop": [2, np.nan]}, index=["a", "b"])
    answer = client.density("m", asked)
    assert list(answer.index) == ["a", "b"]
    typed = printed(server, "density", "m", "day=2024-01-06", "shop=2")
    assert answer["mean"]["a"] == pytest.approx(typed["mean"][0], abs=1e-4)


def test_a_long_frame_goes_in_batches_and_keeps_its_order(client):
    client.fit("m", MCYCLE, "accel", task="regress")
    means = client.density("m", {"times": np.tile([5.0, 20.0, 30.0], 20_000)})["mean"].to_numpy()
    assert np.ptp(means.reshape(-1, 3), axis=0).max() < 0.01
    assert means[1] < -80 < -20 < means[0]


def test_missing_values_of_every_dtype_and_the_callers_frame_is_untouched(client):
    frame = pd.DataFrame(
        {
            0: pd.array([1, None, 3, 4], dtype="Int64"),
            1: pd.array([1.5, 2.5, None, 3], dtype=object),
            2: pd.array([True, False, None, True], dtype="boolean"),
            3: pd.to_datetime(["2024-01-01", None, "2024-01-03", "2024-01-09"]),
            "y": list("abab"),
        }
    )
    before = frame.copy()
    info = client.fit("m", frame, "y")
    assert [(each.missing, each.categories) for each in info.columns] == [
        (1, 0),
        (1, 0),
        (1, 2),
        (1, 0),
    ]
    assert len(client.predict(info, frame)) == 4
    pd.testing.assert_frame_equal(frame, before)


def test_evaluate_and_suggest(client):
    client.fit("m", MCYCLE, "accel", task="regress")
    result = client.evaluate("m", MCYCLE)
    assert result.rows == 133
    assert result.scores.log_loss < result.baseline.log_loss
    candidates = pd.DataFrame({"times": [5, 21, 40]}, index=["early", "worst", "late"])
    assert list(client.suggest("m", candidates, goal="minimize").index) == ["worst"]


def test_mistakes_raise_errors_that_name_them(client):
    with pytest.raises(grpc.RpcError, match="absent"):
        client.describe("absent")
    client.fit("m", MCYCLE, "accel", task="regress")
    with pytest.raises(ValueError, match="needs a column named 'times'"):
        client.density("m", {"time": [1]})
    with pytest.raises(ValueError, match="column 'times' must hold numbers"):
        client.density("m", {"times": ["soon"]})


def test_the_classifier_works_inside_scikit_learn(gpserve):
    x = np.random.default_rng(1).normal(size=(150, 2))
    y = np.array([10, 2, 33])[np.digitize(x[:, 0], [-0.5, 0.5])]
    assert cross_val_score(gpserve.sklearn.Classifier(), x, y, cv=2).min() > 0.85

    model = gpserve.sklearn.Classifier().fit(x, y)
    gpserve.sklearn.Classifier().fit(x, y > 5)  # A later version must not answer for the first.
    assert list(model.classes_) == [2, 10, 33]
    assert list(model.predict_proba([[0, 0], [-2, 0], [2, 0]]).argmax(axis=1)) == [0, 1, 2]


def test_the_density_scores_by_log_likelihood(gpserve, client):
    x, y = MCYCLE[["times"]], MCYCLE["accel"]
    model = gpserve.sklearn.Density("crash").fit(x, y)
    loss = client.evaluate("crash", x.assign(**{model.info_.target: y})).scores.log_loss
    assert model.score(x, y) == pytest.approx(-loss, abs=1e-4)
    assert np.corrcoef(model.predict(x), y)[0, 1] > 0.85


@pytest.mark.usefixtures("gpserve")
def test_the_manuals_python_runs(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    manual = (ROOT / "docs/clients.md").read_text()
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert names["scores"].min() > 0.9


def test_dates_and_several_periods_reach_the_fit(client):
    months = pd.read_csv(EXAMPLES / "airline.csv", parse_dates=["month"])
    found = client.fit("airline", months, "passengers", time="month")
    assert [round(cycle.period) for cycle in found.cycles] == [365]
    assert 622 < client.density(found, {"month": pd.to_datetime(["1961-07-01"])})["mean"][0] < 750
    stated = client.fit("airline", months, "passengers", periodic={"month": [365.25, 1000]})
    assert [cycle.period for cycle in stated.cycles] == [365.25, 1000]


def test_groups_exposures_and_censoring_reach_the_fit(client):
    sleep = client.fit("sleep", pd.read_csv(EXAMPLES / "sleep.csv"), "Reaction", group="Subject")
    spreads = client.density(sleep, {"Days": [9, 9], "Subject": [308, None]})["sd"]
    assert spreads[0] < spreads[1] == client.density(sleep, {"Days": [9]})["sd"][0]

    policies = pd.read_csv(EXAMPLES / "insurance.csv")
    claims = client.fit("claims", policies, "Claims", exposure="Holders")
    doubled = client.density(claims, policies.assign(Holders=2 * policies.Holders))["mean"]
    assert doubled.sum() == pytest.approx(2 * policies.Claims.sum(), rel=0.02)

    patients = pd.read_csv(EXAMPLES / "gbsg2.csv").assign(cens=lambda rows: rows.cens == 0)
    relapse = client.fit("relapse", patients, "time", censored="cens")
    assert relapse.censored_rows == 387
    assert client.evaluate(relapse, patients).scores.concordance > 0.68
