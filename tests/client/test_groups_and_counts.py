"""Groups of several columns, and tables of frequencies, through each way in to the server."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from support.programs import HTTP
from support.user import refusal, rows_of
from support.web import Web

import gpserve
from gpserve.sklearn import Density

BOTH = ["school", "room"]


@pytest.fixture
def server(start_server):
    return start_server(*HTTP)


@pytest.fixture
def cli(server):
    """Runs a command on a frame."""

    def run(*arguments, rows, **options):
        return server.cli(*arguments, "-", input=rows.to_csv(index=False), **options)

    return run


def pupils():
    """The 24 classes are at +3 or -3 like a chessboard, so neither column says anything alone."""
    random = np.random.default_rng(0)
    school, room, _ = np.indices((6, 4, 10)).reshape(3, -1)
    x = random.uniform(-1, 1, len(room))
    y = x + 3 * (-1) ** (school + room) + random.normal(0, 0.3, len(room))
    return pd.DataFrame({"school": [f"s{each}" for each in school], "room": room, "x": x, "y": y})


def test_the_command_line_names_a_group_by_several_columns(server, cli):
    flags = ["--target", "y", "--group", "school", "--group", "room", "--updatable"]
    summary = cli("fit", "m", *flags, rows=pupils()).stdout
    assert "24, by room, school" in summary
    assert "Note" not in summary

    def ask(*cells):
        return rows_of(server.cli("density", "m", "x=0", *cells))[0]

    assert float(ask("school=s0", "room=0")["q50"]) == pytest.approx(3, abs=0.4)
    assert float(ask("school=s0", "room=1")["q50"]) == pytest.approx(-3, abs=0.4)
    assert ask() == ask("school=s0") == ask("room=0") == ask("school=s0", "room=9")
    assert float(ask()["sd"]) == pytest.approx(3, abs=0.7)
    assert server.cli("plot", "m").stderr == ""
    assert "1 of 3 columns" in server.cli("report", "m", "-o", "-").stdout
    more = pd.DataFrame({"school": "s6", "room": 0, "x": [0.1, 0.5], "y": [3.2, 3.4]})
    assert "25, by room, school" in cli("update", "m", rows=more).stdout


def test_stated_groups_replace_inherited_ones(client):
    rows = pupils()
    both = client.fit("both", rows, "y", group=BOTH)
    assert (both.groups, both.options.groups) == (24, BOTH)
    assert client.fit("same", rows, like=both).groups == 24
    one = client.fit("one", rows, like=both, group=["school"])
    assert (one.groups, one.options.group) == (6, "school")
    other = client.fit("other", rows.assign(wing=rows.room // 2), like=one, group=["wing", "room"])
    assert (other.groups, other.group_columns) == (4, ["room", "wing"])


def test_http_takes_several_group_columns(server):
    web, rows = Web(server), pupils().to_dict("records")
    web.call("Fit", name="m", target="y", rows=rows, options={"groups": BOTH})
    asked = [{"x": 0, "school": "s0", "room": room} for room in (0, 1, None)]
    reply = web.call("ConditionalDensity", model="m", rows=asked, moments=True)
    means = [row["mean"] for row in reply["rows"]]
    assert means == pytest.approx([3, -3, 0], abs=0.5)


def test_an_estimator_takes_a_list_of_group_columns():
    rows = pupils()
    model = Density(group=BOTH).fit(rows.drop(columns="y"), rows.y)
    asked = pd.DataFrame({"x": 0, "school": "s0", "room": [0, 1]})
    assert model.predict(asked) == pytest.approx([3, -3], abs=0.4)
    assert model.predict(asked.drop(columns="room")) == pytest.approx([0, 0], abs=0.5)


# Row by row, the classes are even and so are the shops. Only the counts say otherwise.
VISITS = pd.DataFrame(
    {"shop": list("aabbcc"), "y": ["no", "yes"] * 3, "n": [720, 80, 30, 120, 25, 25]}
)
SPELLED_OUT = VISITS.loc[VISITS.index.repeat(VISITS.n)].drop(columns="n")


@pytest.fixture
def visits(client):
    """The model "counted", and "plain", which knows of no counts."""
    client.fit("counted", VISITS, "y", count="n")
    client.fit("plain", SPELLED_OUT.assign(shop="a"), "y")


@pytest.mark.usefixtures("visits")
@pytest.mark.parametrize(
    "command",
    [
        ["evaluate", "counted"],
        ["evaluate", "counted", "--by", "shop"],
        ["compare", "plain", "counted"],
        ["drift", "counted"],
    ],
    ids=" ".join,
)
def test_a_command_takes_a_row_as_often_as_its_count_says(cli, command):
    short, long = (
        pd.read_csv(io.StringIO(cli(*command, rows=rows).stdout)) for rows in (VISITS, SPELLED_OUT)
    )
    pd.testing.assert_frame_equal(short, long, check_dtype=False)


@pytest.mark.usefixtures("visits")
def test_a_blank_count_is_one_and_a_negative_one_is_refused(cli):
    blank = VISITS.assign(n=[None, 2, 0, 1, 1, 1])
    assert int(json.loads(cli("evaluate", "counted", "--json", rows=blank).stdout)["rows"]) == 6
    negative = VISITS.assign(n=[1, -1, 1, 1, 1, 1])
    assert "line 3" in refusal(cli("evaluate", "counted", rows=negative, check=False))


@pytest.mark.usefixtures("visits")
def test_python_and_http_send_the_counts(client, server):
    scored = client.evaluate("counted", VISITS, by="shop", raw=True)
    assert [each.rows for each in scored.segments] == [800, 150, 50]
    assert scored.scores.accuracy == pytest.approx(0.865)
    assert client.compare("plain", "counted", VISITS, raw=True).rows == 1000
    drift = client.drift("counted", VISITS, raw=True)
    assert (drift.rows, drift.drifted) == (1000, False)
    assert client.evaluate("counted", VISITS.drop(columns="n"), raw=True).rows == 6
    assert (
        Web(server).call("Evaluate", model="counted", rows=VISITS.to_dict("records"))["rows"]
        == "1000"
    )


@pytest.mark.usefixtures("visits")
def test_a_report_draws_the_observations(client, cli):
    def roc(page):
        return re.search("ROC curve.*?</svg>", page, re.S)[0]

    page = client.report("counted", VISITS)
    assert "On the 1000 observations" in page
    assert roc(page) == roc(client.report("counted", SPELLED_OUT))
    assert cli("report", "counted", "-o", "-", rows=VISITS).stdout == page
    many = client.report("counted", VISITS.assign(n=VISITS.n * 10**6))
    assert "On the 1000000000 observations" in many


def test_the_private_engine_counts_too():
    engine = gpserve.local()
    model = engine.fit("counted", VISITS, "y", count="n")
    assert engine.evaluate(model, VISITS, raw=True).rows == 1000
    engine.delete("counted")
