"""Explaining, judging and watching a model, from Python and from the command line alike."""

import io

import grpc
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from support.user import EXAMPLES, refusal, rows_of

PENGUINS = pd.read_csv(EXAMPLES / "penguins.csv")


def customers(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"price": random.lognormal(4, 0.4, rows), "plan": random.choice(["a", "b"], rows)}
    )
    signal = 2 * np.log(frame.price) - 8 + (frame.plan == "a")
    frame["spend"] = signal + random.normal(size=rows)
    frame["leaves"] = np.where(frame.spend > 1, "yes", "no")
    return frame


@pytest.fixture
def fresh(client, tmp_path):
    """New customers, as a frame and in a file, for the models "leaves" and "spend"."""
    client.fit("leaves", customers(400, 0), "leaves", ignore=["spend"])
    client.fit("spend", customers(400, 0), "spend", ignore=["leaves"])
    frame = customers(300, 1)
    frame.to_csv(tmp_path / "fresh.csv", index=False)
    return frame, tmp_path / "fresh.csv"


def printed(server, *arguments):
    return pd.read_csv(io.StringIO(server.cli(*arguments).stdout))


def test_a_classifiers_scores_are_those_of_scikit_learn(client, server, fresh):
    frame, file = fresh
    answer = client.predict("leaves", frame, threshold=0.2)
    assert list(answer.label == "yes") == list(answer.p_yes >= 0.2)
    assert list(printed(server, "predict", "leaves", file, "--threshold", 0.2).label) == list(
        answer.label
    )
    truth, given = frame.leaves == "yes", answer.label == "yes"
    expected = {
        "auc": metrics.roc_auc_score(truth, answer.p_yes),
        "average_precision": metrics.average_precision_score(truth, answer.p_yes),
        "precision": metrics.precision_score(truth, given),
        "recall": metrics.recall_score(truth, given),
        "accuracy": metrics.accuracy_score(truth, given),
    }
    scores = client.evaluate("leaves", frame, threshold=0.2, raw=True).scores
    assert {name: getattr(scores, name) for name in expected} == pytest.approx(expected)
    sheet = printed(server, "evaluate", "leaves", file, "--threshold", 0.2).set_index("score")
    assert sheet.model[list(expected)].to_dict() == pytest.approx(expected)
    assert sheet.baseline["auc"] == 0.5
    cells = printed(server, "evaluate", "leaves", file, "--threshold", 0.2, "--confusion")
    assert list(cells.rows) == list(metrics.confusion_matrix(truth, given).flat)


def test_among_more_classes_the_scores_are_means_over_them(client):
    rows = PENGUINS[["species", "body_mass_g"]].dropna()
    client.fit("m", rows, "species")
    answer, scores = client.predict("m", rows), client.evaluate("m", rows, raw=True).scores
    chances = answer.filter(like="p_")
    assert scores.auc == pytest.approx(
        metrics.roc_auc_score(rows.species, chances, multi_class="ovr"), abs=1e-3
    )
    assert scores.recall == pytest.approx(
        metrics.recall_score(rows.species, answer.label, average="macro")
    )
    with pytest.raises(grpc.RpcError, match="which one the threshold is for"):
        client.evaluate("m", rows, threshold=0.5, raw=True)


def test_errors_are_split_by_any_column(client, server, fresh):
    frame, file = fresh
    errors = client.density("spend", frame)["mean"] - frame.spend
    for column in ["plan", "leaves"]:
        sheet = printed(server, "evaluate", "spend", file, "--by", column).set_index(
            ["segment", "score"]
        )
        segments = client.evaluate("spend", frame, by=column, raw=True).segments
        for segment, (value, own) in zip(segments, errors.groupby(frame[column]), strict=True):
            expected = {
                "rmse": np.sqrt(np.mean(own**2)),
                "mae": own.abs().mean(),
                "bias": own.mean(),
            }
            assert (segment.value, segment.rows) == (value, len(own))
            assert {name: getattr(segment.scores, name) for name in expected} == pytest.approx(
                expected, abs=1e-4
            )
            assert sheet.model[value][list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)


def test_compare_is_a_paired_test_that_gates_a_pipeline(client, server, fresh):
    frame, file = fresh
    client.fit("spend", customers(400, 0), like="spend", ignore=["price"])
    gaps = (
        client.density("spend@1", frame).log_density - client.density("spend@2", frame).log_density
    )
    result = client.compare("spend@1", "spend@2", frame, raw=True)
    interval = stats.t.interval(0.95, len(gaps) - 1, gaps.mean(), stats.sem(gaps))
    assert (result.low, result.high) == pytest.approx(interval, abs=1e-4)
    worse = server.cli("compare", "spend@1", "spend@2", file, check=False)
    assert (worse.returncode, worse.stderr.count("spend@2 is clearly worse")) == (1, 1)
    assert float(rows_of(worse)[0]["difference"]) == pytest.approx(result.difference)
    assert printed(server, "compare", "spend@2", "spend@1", file).high[0] < 0
    assert printed(server, "compare", "spend@1", "spend@1", file).difference[0] == 0
    assert "different targets" in refusal(
        server.cli("compare", "spend", "leaves", file, check=False)
    )


def test_drift_fails_only_when_the_rows_have_moved(client, server, fresh):
    frame, file = fresh
    assert not printed(server, "drift", "leaves", file).drifted.any()
    frame.price *= 1.3
    assert [
        each.column for each in client.drift("leaves", frame, raw=True).columns if each.drifted
    ] == ["price"]
    frame.to_csv(file, index=False)
    result = server.cli("drift", "leaves", file, check=False)
    assert (result.returncode, rows_of(result)[0]["column"]) == (1, "price")


def test_effects_add_up_to_the_answer(client, server, fresh):
    frame, file = fresh
    explained = client.explain("leaves", frame, label="yes")
    assert np.allclose(
        explained.base + explained.filter(like="effect_").sum(axis=1),
        client.predict("leaves", frame).p_yes,
    )
    assert not explained.effect_spend.any()
    pd.testing.assert_frame_equal(
        printed(server, "explain", "leaves", file, "--label", "yes"), explained, check_dtype=False
    )
    top = printed(server, "explain", "spend", "price=80", "plan=a", "--quantile", 0.95)
    assert top.answer[0] == pytest.approx(
        printed(server, "density", "spend", "price=80", "plan=a").q95[0]
    )


def test_a_fit_like_another_takes_what_was_stated_and_is_listed_beside_it(client, server, fresh):
    _, file = fresh
    server.cli("alias", "spend@1", "prod")
    server.cli("fit", "spend", file, "--like", "spend@prod", "--seed", 5)
    first, second = client.versions("spend")
    assert (list(second.stated_options.ignore), second.options.seed) == (["leaves"], 5)
    assert second.stated_options.task == 0
    listed = printed(server, "list", "spend").fillna("")
    assert listed[["version", "aliases", "rows"]].to_numpy().tolist() == [
        [1, "prod", 400],
        [2, "", 300],
    ]
    assert listed.held_out_loss[0] == pytest.approx(first.held_out_loss)
    assert '"spend"' in refusal(server.cli("list", "spent", check=False))


def test_ranges_and_pending_runs(client, server, fresh, tmp_path):
    flags = ["--goal", "maximize", "--range", "price=20:300:log:whole", "--range", "plan=a,b"]
    ranges = {"price": (20, 300, "log", "whole"), "plan": ["a", "b"]}
    first = client.search("spend", ranges, goal="maximize")
    assert (first.price[0] % 1, first.price[0] > 150, first.plan[0]) == (0, True, "a")
    first.to_csv(tmp_path / "pending.csv")
    second = client.search("spend", ranges, pending=first, goal="maximize")
    assert (second.price[0], second.plan[0]) != (first.price[0], first.plan[0])
    pd.testing.assert_frame_equal(
        printed(server, "suggest", "spend", *flags, "--pending", tmp_path / "pending.csv"),
        second,
        check_dtype=False,
    )
    for bad, words in [
        ("price=1:2:3", "not a range"),
        ("prize=1:2", '"price"'),
        ("price=1:2", "needs a range"),
    ]:
        assert words in refusal(server.cli("suggest", "spend", "--range", bad, check=False))
