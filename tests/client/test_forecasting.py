"""Backtests, calibration and comparison, from Python and from the command line alike."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from support.cases import export, import_file, resealed
from support.user import refusal, rows_of

import gpserve
from gpserve.v1 import gpserve_pb2 as pb

SHOPS = {"north": 50, "south": 20, "<b>": 35}


def sales(days=70, seed=0):
    """Three shops with a weekly cycle, in no order."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        [(day, shop, level) for day in range(days) for shop, level in SHOPS.items()],
        columns=["date", "shop", "sold"],
    )
    frame["sold"] += 8 * np.sin(2 * np.pi * frame.date / 7) + random.normal(size=len(frame))
    frame["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.date, "D")
    return frame.sample(frac=1, random_state=seed)


def points(rows, seed, shift=0.0):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, rows)
    return pd.DataFrame({"x": x, "y": shift + 3 * x + random.normal(0, 0.3, rows)})


def saved(frame, folder):
    frame.to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


def test_a_backtest_is_fits_and_evaluations_at_each_origin(client):
    frame, options = sales(), {"time": "date", "group": "shop"}
    result = client.backtest(frame, "sold", origins=2, horizon=7, raw=True, **options)
    assert client.models() == []
    assert [part.origin for part in result.origins] == ["2024-02-25", "2024-03-03"]
    first_days = []
    for part in result.origins:
        ahead = (frame.date - pd.Timestamp(part.origin)).dt.days
        model = client.fit("sales", frame[ahead <= 0], "sold", **options)
        scores = client.evaluate(model, frame[ahead.between(1, 7)], raw=True).scores
        assert (part.rows, part.claimed_loss) == (21, pytest.approx(model.held_out_loss))
        assert (part.model.log_loss, part.model.crps, part.model.coverage) == pytest.approx(
            (scores.log_loss, scores.crps, scores.coverage[2].observed), rel=1e-4
        )
        first_days.append(client.evaluate(model, frame[ahead == 1], raw=True).scores.crps)
    assert [part.first_step for part in result.horizons] == list(range(1, 8))
    assert result.horizons[0].model.crps == pytest.approx(np.mean(first_days), rel=1e-4)
    assert result.season == pytest.approx(7, abs=0.1)
    assert result.overall.model.crps < result.overall.naive.crps


@pytest.mark.parametrize("season", [0, 7])
def test_the_naive_forecast_repeats_each_groups_last_season(client, season):
    frame = sales()
    options = {"time": "date", "group": "shop", "origins": 1, "horizon": 10, "season": season}
    naive = client.backtest(frame, "sold", raw=True, **options).overall.naive
    wide, lag = frame.pivot(index="date", columns="shop", values="sold").to_numpy(), season or 1
    past, later, ahead = wide[:-10], wide[-10:], np.arange(10)
    variance = ((past[lag:] - past[:-lag]) ** 2).mean(axis=0) * (ahead // lag + 1)[:, None]
    forecast = stats.norm(past[-lag:][ahead % lag], np.sqrt(variance))
    assert naive.log_loss == pytest.approx(-forecast.logpdf(later).mean())
    assert naive.coverage == pytest.approx((abs(forecast.cdf(later) - 0.5) < 0.45).mean())
    one, other = forecast.rvs((2, 5000, *later.shape), random_state=0)
    crps = abs(one - later).mean() - abs(one - other).mean() / 2
    assert naive.crps == pytest.approx(crps, rel=0.02)


def test_a_backtest_of_classes_leaves_out_a_class_that_is_new(client):
    frame = points(100, 0).assign(t=range(100))
    frame["y"] = np.where(frame.y > 1, "high", "low")
    frame.loc[99, "y"] = "odd"
    with pytest.warns(gpserve.FitWarning, match="1 of the rows have a class that their fit never"):
        overall = client.backtest(frame, "y", time="t", origins=1, raw=True).overall
    shares = frame.y[:60].value_counts(normalize=True)
    assert overall.naive.log_loss == pytest.approx(-np.log(shares[frame.y[60:99]]).mean())
    assert overall.rows == 39 and not overall.model.HasField("crps")
    assert overall.model.log_loss < overall.naive.log_loss / 2


def test_the_backtest_command_prints_and_draws(client, server, tmp_path):
    file, picture = saved(sales(), tmp_path), tmp_path / "backtest.svg"
    client.fit("sales", file, "sold", time="date", group="shop")
    done = server.cli("backtest", file, "--like", "sales", "--origins", 2, "-o", picture)
    sheet = pd.read_csv(io.StringIO(done.stdout))
    assert list(sheet.horizon[[0, 2, len(sheet) - 1]]) == ["1-14", "1-2", "1-14"]
    overall = client.backtest(file, like="sales", origins=2, raw=True).overall
    assert list(sheet.iloc[-1][["rows", "crps", "naive_crps"]]) == pytest.approx(
        [84, overall.model.crps, overall.naive.crps]
    )
    assert "for each shop" in done.stderr
    assert "CRPS over 2 origins" in "".join(ElementTree.parse(picture).getroot().itertext())


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "needs a column of times"),
        (["--time", "data"], 'did you mean "date"'),
        (["--time", "shop"], 'column "shop"'),
        (["--time", "date", "--horizon", 17], "70 distinct times are too few for 4 origins"),
        (["--time", "date", "--origins", 101], "over the limit of 100"),
        (["--time", "date", "--season", -7], "from 0 up"),
        (["--time", "date", "--origins", 1, "--season", 365], "longer than the rows"),
        (["--time", "date", "-o", "out.gif"], ".png or .svg"),
    ],
)
def test_a_backtest_that_makes_no_sense_is_refused(server, tmp_path, flags, words):
    file = saved(sales(), tmp_path)
    assert words in refusal(server.cli("backtest", file, "--target", "sold", *flags, check=False))


@pytest.mark.parametrize("time", [3, 97])
def test_a_backtests_error_names_the_row_of_the_whole_table(client, time):
    frame = points(100, 0).assign(t=range(99, -1, -1), y=lambda rows: abs(rows.y), years=1.0)
    frame.loc[frame.t == time, "years"] = -1
    with pytest.raises(gpserve.InvalidInput) as caught:
        client.backtest(frame, "y", time="t", exposure="years", raw=True)
    assert (caught.value.column, caught.value.row) == ("years", 100 - time)


def test_calibration_makes_a_version_that_outlives_a_restart(client, server, tmp_path):
    first = client.fit("m", points(300, 0), "y", updatable=True)
    recent, fresh = points(100, 1, shift=5), points(500, 2, shift=5)
    printed = server.cli("calibrate", "m", saved(recent, tmp_path), "--request-id", "once").stdout
    assert "m@2" in printed and "from version 1, on 100 rows" in printed
    second = client.calibrate("m", recent, request_id="once")
    assert (second.version, second.held_out_loss) == (2, first.held_out_loss)
    assert second.calibration.shift == pytest.approx(5, abs=0.1)
    assert "on those same rows" in str(second) and "calibrated on 100" in client.report("m")
    losses = [client.evaluate(model, recent, raw=True).scores.log_loss for model in (first, second)]
    assert losses == pytest.approx([second.calibration.loss_before, second.calibration.loss_after])

    scores = client.evaluate("m", fresh, raw=True).scores
    assert scores.rmse < 0.33
    server.restart()
    assert client.evaluate("m", fresh, raw=True).scores == scores
    assert not client.update("m", recent).HasField("calibration")


def test_a_calibration_that_finds_nothing_says_so(client):
    client.fit("m", points(300, 0), "y")
    assert "nothing was changed" in str(client.calibrate("m", points(50, 1)))
    assert client.density("m@1", {"x": [0]}).equals(client.density("m@2", {"x": [0]}))
    with pytest.raises(gpserve.InvalidInput, match="10 rows or more"):
        client.calibrate("m", points(9, 1))


def test_both_held_out_losses_are_labelled(client, server):
    def set_losses(file):
        file.description.info.held_out_loss = 1.25
        file.description.info.like_training_loss = 0.75

    client.fit("m", points(50, 0), "y")
    import_file(server.api, "later", resealed(export(server.api), set_losses))
    for text in server.cli("describe", "later").stdout, str(client.describe("later")):
        assert "1.250 nats on later rows" in text
        assert "0.750 nats on rows like the training rows" in text
    assert "on rows like the training rows" in client.report("later")
    assert "on later rows" not in str(pb.ModelInfo())


def test_the_pinball_loss_is_that_of_scikit_learn(client, server, tmp_path):
    client.fit("m", points(200, 0), "y")
    fresh = points(200, 1)
    answer = client.density("m", fresh, quantiles=[0.05, 0.8])
    low = metrics.mean_pinball_loss(fresh.y, answer.q05, alpha=0.05)
    high = metrics.mean_pinball_loss(fresh.y, answer.q80, alpha=0.8)
    assert client.evaluate("m", fresh, raw=True).scores.pinball[0].loss == pytest.approx(low)
    last = rows_of(server.cli("evaluate", "m", saved(fresh, tmp_path), "--quantiles", 0.8))[-1]
    assert (last["score"], float(last["model"])) == ("pinball_80", pytest.approx(high))
    with pytest.raises(gpserve.InvalidInput, match="between 0 and 1"):
        client.evaluate("m", fresh, quantiles=[1], raw=True)


def test_compare_fails_a_model_that_is_worse_in_crps_alone(client, server, tmp_path):
    """A few wild rows ruin the sharp model's log loss, and hardly touch its CRPS."""
    client.fit("sharp", points(300, 0), "y", task="regress")
    client.fit("blind", points(300, 0), "y", task="regress", ignore=["x"])
    fresh = points(300, 1)
    fresh.loc[::100, "y"] += 6
    result = client.compare("sharp", "blind", fresh, raw=True)
    assert result.low < 0 < result.crps.low and result.second_is_worse
    crps = [client.evaluate(name, fresh, raw=True).scores.crps for name in ("sharp", "blind")]
    assert [result.crps.first, result.crps.second] == pytest.approx(crps)
    assert not client.compare("sharp", "blind", fresh, score="log_loss", raw=True).second_is_worse
    command = ["compare", "sharp", "blind", saved(fresh, tmp_path)]
    for flags in [], ["--score", "crps"]:
        assert "than sharp@1 in CRPS" in refusal(server.cli(*command, *flags, check=False))
    server.cli(*command, "--score", "log_loss")


def test_classes_have_no_crps_to_compare(client):
    frame = points(50, 0).assign(y=lambda rows: rows.y > 0)
    client.fit("m", frame, "y")
    with pytest.raises(gpserve.Error, match="no CRPS"):
        client.compare("m", "m", frame, score="crps", raw=True)


def test_compare_counts_a_group_as_one_row(client):
    def patients(seed):
        frame = points(600, seed).assign(patient=[f"p{seed}-{i % 30}" for i in range(600)])
        frame["y"] += np.tile(np.random.default_rng(seed).normal(size=30), 20)
        return frame

    client.fit("grouped", patients(0), "y", group="patient")
    client.fit("high", points(200, 0, shift=1), "y", task="regress")
    fresh = patients(1)
    gaps = client.density("grouped", fresh).log_density - client.density("high", fresh).log_density
    means = gaps.groupby(fresh.patient).mean()
    interval = stats.t.interval(0.95, 29, means.mean(), stats.sem(means))
    result = client.compare("grouped", "high", fresh, raw=True)
    assert (result.low, result.high) == pytest.approx(interval, rel=0.02)
    assert client.compare("high", "grouped", fresh, raw=True).low == pytest.approx(-result.high)
