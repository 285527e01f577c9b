"""Several targets, events, totals, reasons, costs and goals: alike through every interface."""

import io
import json
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from support import Server
from support.programs import HTTP
from support.user import refusal
from support.web import Web, assert_refused

import gpserve


def runs(count: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    x, error = random.uniform(-1, 1, count), random.normal(size=count)
    return pd.DataFrame(
        {
            "x": x,
            "line": random.choice(["east", "west"], count),
            "yield": 3 * x + error,
            "unit cost": [f"${cost:.2f}" for cost in 9 + x + error + random.normal(0, 0.3, count)],
            "passed": np.where(2 * x + error + random.normal(size=count) > 0, "yes", "no"),
        }
    )


TARGETS = ["yield", "unit cost", "passed"]
NEW = runs(12, 1)


@pytest.fixture(scope="module")
def lab(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with Server(tmp_path_factory.mktemp("lab") / "store", *HTTP) as server:
        with gpserve.Client(server.address) as client:
            client.fit("lab", runs(150, 0), TARGETS, updatable=True)
        yield server


@pytest.fixture
def python(lab: Server) -> Iterator[gpserve.Client]:
    with gpserve.Client(lab.address) as client:
        yield client


@pytest.fixture
def new(tmp_path: Path) -> Path:
    NEW.to_csv(path := tmp_path / "new.csv", index=False)
    return path


def printed(lab: Server, *arguments: Any) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(lab.cli(*arguments).stdout))


def posted(lab: Server, call: str, file: Path) -> bytes:
    address = f"http://{lab.serving['http']}/v1/{call}"
    request = urllib.request.Request(address, file.read_bytes(), {"Content-Type": "text/csv"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return bytes(reply.read())


@pytest.mark.parametrize("given", [[], ["yield"], ["passed"]])
def test_density_is_alike(lab: Server, python: gpserve.Client, new: Path, given: list[str]) -> None:
    event = "yield>0 & unit cost<$9.50"
    flags = [word for name in given for word in ("--given", name)]
    sheet = printed(lab, "density", "lab", new, "--samples", 2, "--event", event, *flags)
    assert list(sheet)[-2:] == ["log_density", "event_probability"]
    assert [name for name in TARGETS if f"{name}_sample_2" not in sheet] == given
    frame = python.density("lab", NEW, samples=2, event=event, given=given)
    pd.testing.assert_frame_equal(frame, sheet)

    fields = {"samples": 2, "event": event, "given": given}
    query = urllib.parse.urlencode(fields | {"model": "lab"}, doseq=True)
    over_http = posted(lab, f"ConditionalDensity?{query}", new)
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(over_http)), sheet)
    asked = {"model": "lab", "rows": NEW.to_dict("records"), "yFromTable": True}
    row = Web(lab).call("ConditionalDensity", **asked, **fields)["rows"][3]
    assert row["logDensity"] == pytest.approx(sheet["log_density"][3])
    assert row["eventProbability"] == pytest.approx(sheet["event_probability"][3])
    for name, own in row["targets"].items():
        assert own["samples"][1] == pytest.approx(sheet[f"{name}_sample_2"][3])


def test_totals_are_sums_of_samples(lab: Server, python: gpserve.Client, new: Path) -> None:
    sheet = printed(lab, "density", "lab", new, "--total-by", "line", "--samples", 1, "--seed", 7)
    sheet = sheet.set_index("line")
    samples = python.density("lab", NEW, samples=1, seed=7)["unit cost_sample_1"]
    sums = samples.groupby(NEW["line"]).sum()[sheet.index]
    assert list(sheet["unit cost_sample_1"]) == pytest.approx(list(sums))
    pd.testing.assert_frame_equal(python.total("lab", NEW, "line", samples=1, seed=7), sheet)
    reply = json.loads(posted(lab, "Total?model=lab&by=line&seed=7", new))
    assert reply["totals"]["targets"][0]["density"]["sd"] == pytest.approx(list(sheet["yield_sd"]))
    assert list(printed(lab, "density", "lab", new, "--total-by", "")["rows"]) == [len(NEW)]


def test_totals_leave_out_a_target_of_dates(python: gpserve.Client) -> None:
    rows = runs(30, 3)[["x", "yield"]]
    rows["due"] = pd.Timestamp("2024-03-01") + pd.to_timedelta((9 * rows["yield"]).round(), "D")
    python.fit("dated", rows, ["due", "yield"], effort="low")
    assert list(python.total("dated", rows).filter(like="mean")) == ["yield_mean"]
    with pytest.raises(gpserve.Error, match="dates, which have no total"):
        python.total("dated", rows, given=["yield"])


def test_reasons_are_alike(lab: Server, python: gpserve.Client, new: Path) -> None:
    sheet = printed(lab, "explain", "lab", new, "--top", 1)
    pd.testing.assert_frame_equal(python.explain("lab", NEW, top=1), sheet)
    one = printed(lab, "explain", "lab", new, "--top", 1, "--target", "passed")
    assert list(one) == ["label", "answer", "base", "reason_1", "effect_1"]
    row = Web(lab).call("Explain", model="lab", rows=NEW.to_dict("records"), top=1)["rows"][0]
    reason = {"column": "x", "effect": pytest.approx(one["effect_1"][0])}
    assert row["targets"]["passed"]["reasons"] == [reason]


def test_scores_and_costs_are_alike(lab: Server, python: gpserve.Client, new: Path) -> None:
    scores = printed(lab, "evaluate", "lab", new).set_index("score")
    pd.testing.assert_frame_equal(python.evaluate("lab", NEW).loc[scores.index], scores)
    joint = -python.density("lab", NEW)["log_density"].mean()
    assert scores["model"]["log_loss"] == pytest.approx(joint)
    assert "passed_auc" in python.evaluate("lab", NEW, by="line").loc["east"].index

    flags = ["--target", "passed", "--costs", "miss=20,alarm=1"]
    costs = printed(lab, "evaluate", "lab", new, *flags).set_index("score")["model"]
    assert costs["threshold"] == pytest.approx(1 / 21)
    frame = python.evaluate("lab", NEW, target="passed", costs={"miss": 20, "alarm": 1})
    assert frame["model"]["best_cost"] == pytest.approx(costs["best_cost"])
    reply = json.loads(
        posted(lab, "Evaluate?model=lab&target=passed&miss_cost=20&alarm_cost=1", new)
    )
    assert reply["scores"]["cost"] == pytest.approx(costs["cost"])


def test_goals_are_alike(lab: Server, python: gpserve.Client) -> None:
    flags = ["--goal", "yield=maximize", "--goal", "unit cost=minimize", "--require", "passed=yes"]
    sheet = printed(lab, "suggest", "lab", "--range", "x=-1:1", "--range", "line=east", *flags)
    assert list(sheet)[:5] == ["x", "line", "score", "chance", "yield_mean"]
    goal = {"yield": "maximize", "unit cost": "minimize"}
    frame = python.search("lab", {"x": (-1, 1), "line": "east"}, goal=goal, require="passed=yes")
    pd.testing.assert_frame_equal(frame, sheet, check_dtype=False)


def test_versions_are_fitted_compared_and_watched(lab: Server, new: Path, tmp_path: Path) -> None:
    runs(40, 2).to_csv(few := tmp_path / "few.csv", index=False)
    call = "Fit?name=other&target=passed&target=unit+cost&target=yield&updatable=true"
    assert json.loads(posted(lab, call, few))["model"]["target"] == "passed, unit cost, yield"
    assert "joint model" in lab.cli("update", "other", new).stdout
    assert printed(lab, "compare", "other@1", "lab", new)["difference"][0] < 0
    assert (
        'of "yield", "unit cost", "passed"' in lab.cli("fit", "like", few, "--like", "lab").stdout
    )
    assert not printed(lab, "drift", "lab", few)["drifted"].any()
    runs(40, 2).assign(x=0.95).to_csv(few, index=False)
    assert "have drifted" in refusal(lab.cli("drift", "lab", few, check=False))


def test_any_two_targets_are_drawn(lab: Server, new: Path) -> None:
    assert "p(yield, unit cost | x = 0" in lab.cli("plot", "lab", "x=0").stdout
    assert "yes" in lab.cli("plot", "lab", new, "--x", "unit cost", "--y", "passed").stdout


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["predict"], "gpserve density lab"),
        (["calibrate"], "one target"),
        (["report", "-o", "-"], "one target"),
        (["plot", "--kind", "fan"], "joint"),
        (["density", "--event", "yield >> 1"], "by <, <="),
        (["density", "--given", "x"], 'it has "yield"'),
        (["density", "--total-by", "lane"], '"line"'),
        (["evaluate", "--costs", "miss=1,alarm=1"], "name the one"),
        (["evaluate", "--costs", "hit=1"], "miss=20,alarm=1"),
        (["suggest", "--goal", "yield=most"], "TARGET=maximize"),
    ],
)
def test_a_refusal_says_what_is_allowed(
    lab: Server, new: Path, arguments: list[str], advice: str
) -> None:
    assert advice in refusal(lab.cli(arguments[0], "lab", new, *arguments[1:], check=False))


def test_a_backtest_and_open_inference_are_refused(lab: Server, new: Path) -> None:
    result = lab.cli("backtest", new, "--like", "lab", "--time", "x", check=False)
    assert "one target" in refusal(result)
    reply = Web(lab).send("POST", "/v2/models/lab/infer", {"inputs": []})
    assert_refused(reply, 400, "FAILED_PRECONDITION", "ConditionalDensity")
