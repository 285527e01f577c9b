"""The Python client against a real server."""

import io
import pickle

import grpc
import numpy as np
import pandas as pd
import pytest
from support.user import EXAMPLES

import gpserve
from gpserve.v1 import gpserve_pb2 as pb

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
    result = client.evaluate("m", MCYCLE, raw=True)
    assert result.rows == 133
    assert result.scores.log_loss < result.baseline.log_loss
    shouted = MCYCLE.assign(late=MCYCLE.times > 30).rename(columns=str.upper)
    assert len(client.evaluate("m", shouted, by="late", raw=True).segments) == 2
    candidates = pd.DataFrame({"times": [5, 21, 40]}, index=["early", "worst", "late"])
    assert list(client.suggest("m", candidates, goal="minimize").index) == ["worst"]


def test_mistakes_raise_errors_that_name_them(client):
    with pytest.raises(grpc.RpcError, match="absent") as absent:
        client.describe("absent")
    error = pickle.loads(pickle.dumps(absent.value))  # as from one of joblib's workers
    assert (type(error), error.reason) == (gpserve.NotFound, "MODEL_NOT_FOUND")
    assert (error.code(), error.details()) == (grpc.StatusCode.NOT_FOUND, str(absent.value))

    client.fit("m", MCYCLE, "accel", task="regress")
    with pytest.raises(ValueError, match="needs a column named 'times'") as lacking:
        client.density("m", {"time": [1]})
    assert (lacking.value.reason, lacking.value.column) == ("INVALID_COLUMN", "times")
    with pytest.raises(ValueError, match="times") as bad:
        client.density("m", {"times": ["1"] * 70_000 + ["soon"]})
    assert (bad.value.reason, bad.value.column, bad.value.row) == ("INVALID_CELL", "times", 70_001)
    with pytest.raises(ValueError, match="kernel must be one of adaptive, se, "):
        client.fit("m", MCYCLE, "accel", kernel="gauss")
    with pytest.raises(ValueError, match="'kernal' is not an option"):
        client.fit("m", MCYCLE, "accel", kernal="se")
    with pytest.raises(TypeError, match="quantile"):
        client.density("m", MCYCLE, quantile=0.5)


def classes_by_x(labels):
    return pd.DataFrame({"x": np.linspace(0, 1, 40), "y": pd.Series(labels).repeat(20).to_numpy()})


@pytest.mark.parametrize(
    "labels", [[0, 1], [False, True], [-1.5, 2.0], ["no", "yes"], ["007", "7"], [1, 2**60 + 1]]
)
def test_labels_keep_their_type_in_any_client(client, labels):
    rows = classes_by_x(labels)
    client.fit("m", rows, "y")
    with gpserve.Client() as other:
        for answer in other.predict("m", rows[["x"]]), other.explain("m", rows[["x"]]):
            assert answer.label.dtype == rows.y.dtype
            assert (answer.label == rows.y).mean() > 0.9
        assert other.predict("m", {"x": 0.4}, threshold=0, positive=labels[1]).label[0] == labels[1]


def test_digits_in_strings_and_categories_are_classes_but_numbers_are_not(client):
    numbers = pd.DataFrame({"x": np.arange(60.0), "y": np.arange(60) // 10})
    strings = numbers.astype({"y": str})
    assert not client.fit("m", numbers, "y").classes
    assert len(client.fit("m", numbers.astype({"y": "category"}), "y").classes) == 6
    assert not client.fit("stated", strings, "y", task="regress").classes
    assert not client.fit("m", strings, like="stated").classes
    assert len(client.fit("m", strings, "y").classes) == 6
    assert client.predict("m", {"x": 5}).label[0] == "0"
    with gpserve.Client() as other:
        assert other.predict("m", strings).label[5] == "0"


def test_every_form_of_one_row_gets_the_same_answer(client):
    client.fit("m", PENGUINS, "species")
    rows = PENGUINS.drop(columns="species")
    expected = client.predict("m", rows).iloc[[3, 200]]
    for at, answer in expected.iterrows():
        row = rows.loc[at].to_dict()
        shouted = {f" {name.upper()}": [value] for name, value in row.items()}
        for form in row, [row], shouted, rows.loc[[at]]:
            [given] = client.predict("m", form).to_dict("records")
            assert given == pytest.approx(answer.to_dict(), abs=1e-5)


def test_a_name_that_moves_to_another_kind_of_model_is_followed(client, server):
    client.fit("m", MCYCLE, "accel", task="regress")
    row = {"times": 20, "accel": -100, "x": 0.9}
    assert client.density("m", row)["mean"][0] < -80
    with gpserve.Client() as other:
        other.fit("m", MCYCLE.assign(accel=-MCYCLE.accel), "accel", task="regress")
        assert client.density("m", row)["mean"][0] > 80
        other.fit("m", MCYCLE, "times", task="regress")
        assert 15 < client.density("m", row)["mean"][0] < 25
        other.fit("m", classes_by_x([3, 4]), "y")
        assert client.predict("m", row).label[0] == 4


def test_long_cells_do_not_overfill_a_message(start_server):
    rows = classes_by_x(["a", "b"]).sample(3000, replace=True, random_state=0)
    rows["kind"] = np.where(rows.y == "a", "é", "ü").astype(object) * 1000
    with gpserve.Client(start_server("--max-message-mb", 1).address) as client:
        assert client.fit("m", rows, "y", ignore="x").rows == 3000
        assert (client.predict("m", rows).label == rows.y).all()


def test_ignored_notes_are_not_sent(start_server):
    rows = classes_by_x(["a", "b"]).assign(notes="n" * 2_000_000)
    with gpserve.Client(start_server("--max-message-mb", 1).address) as client:
        assert list(client.fit("m", rows, "y", ignore=["notes"]).stated_options.ignore) == ["notes"]
        assert client.fit("m", rows, like="m").version == 2
        assert client.evaluate("m", rows, raw=True).rows == 40


def test_a_target_of_dates_is_answered_in_dates(client):
    days = np.arange(40) * 10 + np.random.default_rng(0).integers(0, 5, 40)
    for start in "2024-01-01", "9990-01-01":
        rows = {"x": np.arange(40), "due": (np.datetime64(start) + days).astype("datetime64[s]")}
        model = client.fit("m", rows, "due", task="regress")
        answer = client.density(model, rows, samples=1)
        for name in "mean", "q50", "sample_1":
            assert abs(np.datetime64(answer[name][20]) - rows["due"][20]) < np.timedelta64(9, "D")
        assert answer.sd[20] < 5 and answer.log_density.min() > -5


def test_dates_are_searched_and_shown_as_dates(client):
    days = pd.date_range("2024-01-01", periods=30)
    rows = {"day": days, "y": -((np.arange(30.0) - 12) ** 2)}
    model = client.fit("m", rows, "y", task="regress")
    assert "2024-01-01 to 2024-01-30" in str(model)
    found = client.search(model, {"day": (days[0], days[-1], "whole")}, goal="maximize")
    assert days[0] <= found.day[0] <= days[-1]
    assert len(client.search(model, {"day": (days[0], days[-1])}, pending=found)) == 1
    assert client.search(model, {" DAY": [days[0], days[0]]}).day[0] == pd.Timestamp(days[0])


def test_notation_says_how_cells_are_written(client):
    rows = {
        "day": [f"0{1 + at % 9}/0{1 + at // 9}/2024" for at in range(27)],
        "mass": [f"1,{100 + 7 * at}" for at in range(27)],
        "y": [-200, *np.sqrt(range(26))],
    }
    model = client.fit("m", rows, "y", na=-200, date_format="dmy", decimal_mark=",", task="regress")
    assert (model.dropped_rows, list(model.notation.na)) == (1, ["-200"])
    assert "2024-01-02 to 2024-03-09" in str(model) and "1.107 to 1.282" in str(model)
    read = client.read_table(model, {"DAY": "02/03/2024", "mass": "1,5", "y": -200, "note": "a"})
    assert read.fillna(0).iloc[0].tolist() == [pd.Timestamp("2024-03-02"), 1.5, 0, "a"]
    assert_same(
        client.density(model, {"day": "02/03/2024", "mass": "gone"}, date_format="mdy", na="gone"),
        client.density(model, {"day": "2024-02-03", "mass": None}),
    )


def test_warnings_point_at_the_callers_line(client):
    noise = np.random.default_rng(0).normal(size=(2, 60))
    with pytest.warns(gpserve.FitWarning, match="no better than a baseline") as fitted:
        client.fit("m", {"x": noise[0], "y": noise[1] > 0}, "y")
    client.fit("m", PENGUINS[["species", "island"]], "species")
    with pytest.warns(gpserve.UnseenCategoryWarning, match="100000 in 'island'") as asked:
        client.predict("m", {"island": ["Dream", "Atlantis"] * 100_000})
    assert [each.filename for each in (*fitted, *asked)] == [__file__] * 2


def test_progress_goes_to_a_function_or_a_bar_and_else_nowhere(client, capsys):
    fractions = []
    client.fit("m", MCYCLE, "accel", progress=lambda fraction, stage: fractions.append(fraction))
    assert fractions and fractions == sorted(fractions)
    client.fit("m", MCYCLE, "accel", task="regress")
    assert capsys.readouterr().err == ""
    client.fit("crash", MCYCLE, "accel", task="regress", progress=True)
    assert "crash   0%|" in capsys.readouterr().err


def test_a_model_prints_as_a_summary_in_which_names_stay_text(client):
    name = "<b>\x1b[2Jisle"
    model = client.fit(
        "m", PENGUINS[["species", "island"]].rename(columns={"island": name}), "species"
    )
    assert isinstance(model, pb.ModelInfo)
    assert repr(model).startswith('m@1: a classifier of "species", fitted to 344 rows')
    assert "Adelie 44%" in str(model) and "<b>\\x1b[2Jisle" in str(model)
    assert "&lt;b&gt;" in model._repr_html_() and name not in model._repr_html_()


def test_models_are_listed_aliased_moved_and_deleted(client, tmp_path):
    first = client.fit("m", MCYCLE, "accel", task="regress")
    client.export(first, tmp_path / "file")
    with pytest.raises(FileExistsError):
        client.export(first, tmp_path / "file")
    second = client.import_("m", tmp_path / "file")
    assert_same(client.density(second, MCYCLE), client.density(first, MCYCLE))
    assert (client.alias(first, "prod"), client.alias("m@2", "prod")) == (0, 1)
    assert [(each.name, dict(each.aliases)) for each in client.models()] == [("m", {"prod": 2})]
    assert client.alias(second, "prod", remove=True) == 2
    assert (client.delete(first), client.delete("m"), client.models()) == ([1], [2], [])


def test_an_update_adds_rows_and_a_report_is_a_page(client, tmp_path):
    client.fit("m", MCYCLE[::2], "accel", task="regress", updatable=True)
    model = client.update("m", MCYCLE[1::2])
    assert (model.version, model.rows) == (2, 133)
    page = client.report("m", MCYCLE, tmp_path / "report.html")
    assert page == (tmp_path / "report.html").read_text() and "accel" in page
    assert len(client.report(model)) < len(client.report(model, MCYCLE[["times"]])) < len(page)
    assert page._repr_html_().count("<") == 2


def test_call_reaches_methods_of_every_shape(client):
    client.fit("m", MCYCLE, "accel", task="regress")
    parts = client.call("ExportModel", pb.ExportModelRequest(model="m"))
    upload = [pb.ImportModelRequest(name="copy", data=part.data) for part in parts]
    assert client.call("ImportModel", iter(upload)).model.rows == 133
    assert len(client.call("ListModels", pb.ListModelsRequest()).models) == 2
    with pytest.raises(gpserve.InvalidInput, match="must have `fit`"):
        list(client.call("FitStream", iter([pb.FitStreamRequest()])))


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
    assert client.evaluate(relapse, patients, raw=True).scores.concordance > 0.68
