"""--bad-rows, on the command line and in Python."""

import numpy as np
import pandas as pd
import pytest
from support.user import refusal, rows_of

import gpserve

X = np.linspace(0, 10, 60).round(2)
CLEAN = pd.DataFrame({"x": X, "y": (2 * X + np.sin(7 * X)).round(2)})
QUICK = {"task": "regress", "kernel": "matern52"}
ASKED = "id,x\na,1\nb,oops\nc,3\nd,4,5\ne,2\nf,6\n"


@pytest.fixture
def models(client):
    client.fit("line", CLEAN, "y", **QUICK)
    client.fit("side", CLEAN.assign(y=CLEAN.y > 10), "y")


@pytest.mark.parametrize(
    ("command", "model", "answer"),
    [("density", "line", "mean"), ("predict", "side", "p_True"), ("explain", "line", "answer")],
)
def test_good_rows_are_answered_and_bad_ones_say_why(
    client, server, models, tmp_path, command, model, answer
):
    (path := tmp_path / "asked.csv").write_text(ASKED)
    ask = getattr(client, command)
    expected = ask(model, {"x": [1, 3, 2, 6]})[answer].tolist()
    refusal(server.cli(command, model, path, check=False))
    result = server.cli(command, model, path, "--bad-rows", "flag", "--keep", "id")
    assert "flagged 2 bad rows" in result.stderr
    printed = pd.DataFrame(rows_of(result)).replace("", np.nan)
    for frame in printed, ask(model, path, bad_rows="flag", keep="id"):
        assert frame.id[:3].tolist() == ["a", "b", "c"]
        assert frame[answer][[0, 2, 4, 5]].astype(float).tolist() == pytest.approx(expected)
        assert frame[answer].isna().equals(frame.error.notna())
        assert 'row 2: "oops" is not' in frame.error[1] and "line 5: it has 3" in frame.error[3]


def test_a_batch_of_only_bad_rows_has_the_same_columns(client, server, models):
    options = {"bad_rows": "flag", "samples": 2, "band": 0.9, "anomaly": True, "latent": True}
    good, bad = (client.density("line", {"x": x, "y": 1}, **options) for x in ("1", "oops"))
    assert list(good) == list(bad) and bad.error.notna().all() and good.error.isna().all()
    for command, model in ("density", "line"), ("predict", "side"), ("explain", "side"):
        good, bad = (
            rows_of(server.cli(command, model, f"x={x}", "y=1", "--bad-rows", "flag"))[0]
            for x in ("1", "oops")
        )
        assert list(good) == list(bad) and bad["error"] and not good["error"]


def test_a_bad_row_has_one_line_among_curves(server, models):
    flags = ("--bad-rows", "flag", "--grid", "1,2", "--keep", "id")
    rows = rows_of(server.cli("density", "line", "-", *flags, input="id,x\na,1\nb,oops\nc,3\n"))
    assert [each["id"] + each["row"] + each["y"] for each in rows] == [
        "a11",
        "a12",
        "b2",
        "c31",
        "c32",
    ]


def test_rows_keep_their_places_across_batches(client, models):
    cells = np.array(["1.5"] * 30_000, dtype=object)
    cells[::1000] = "oops"
    frame = client.predict("side", pd.DataFrame({"x": cells}, [7] * len(cells)), bad_rows="flag")
    assert np.flatnonzero(frame.error.notna()).tolist() == list(range(0, 30_000, 1000))
    assert "row 29001" in frame.error.iloc[29_000] and frame.label.dtype == "boolean"


def test_a_fit_skips_and_counts_them(client, server, models, tmp_path):
    (path := tmp_path / "rows.csv").write_text(CLEAN.to_csv(index=False) + "oops,1\n1,-99\n1,2,3\n")
    flags = ("--target", "y", "--lower-bound=-5", "--updatable")
    refusal(server.cli("fit", "m", path, *flags, check=False))
    result = server.cli("fit", "m", path, *flags, "--bad-rows", "skip")
    assert "3 bad rows" in result.stdout and "1 row with too many or too few" in result.stderr
    assert "3 bad rows" in server.cli("fit", "m", path, "--like", "m").stdout
    model = client.fit("m", path, like="m")
    assert (model.rows, model.skipped_rows) == (60, 3)
    model = client.update("m", {"x": ["1.1", "oops"], "y": [2, 2]})
    assert (model.rows, model.skipped_rows) == (61, 1)


def test_neither_a_doubt_nor_most_of_a_table_is_skipped(client):
    days = ["1 Feb 2024", "oops", *(f"0{1 + n % 9}/01/2024" for n in range(58))]
    with pytest.raises(gpserve.InvalidInput, match=r"row 4.*--date-format"):
        client.fit("m", CLEAN.assign(x=days), "y", bad_rows="skip")
    with pytest.raises(gpserve.InvalidInput, match="too many rows are bad"):
        client.fit("m", CLEAN, "y", lower_bound=15, bad_rows="skip")
    with pytest.raises(gpserve.InvalidInput, match="only a question flags"):
        client.fit("m", CLEAN, "y", bad_rows="flag")


def test_ragged_rows_are_counted_and_limited_across_batches(client, server, tmp_path):
    def rows(good, ragged):
        (path := tmp_path / "rows.csv").write_text(
            CLEAN[:good].to_csv(index=False) + "1,2,3\n" * ragged
        )
        return path

    client.fit("m", rows(60, 60), "y", bad_rows="skip", updatable=True, **QUICK)
    model = client.update("m", rows(3, 2))
    assert (model.rows, model.skipped_rows) == (63, 2)
    with pytest.raises(gpserve.InvalidInput, match=r"too many rows are bad.*line 22"):
        client.fit("m", rows(20, 80), "y", bad_rows="skip")
    assert "too many rows are bad" in refusal(server.cli("update", "m", rows(2, 3), check=False))

    text = "x,y\n" + "".join(f"{n % 7},{n % 5}\n" + "1,2,3\n" * (n % 2) for n in range(30_000))
    flags = ("--target", "y", "--bad-rows", "skip", "--task", "regress", "--trees", "off")
    server.cli("fit", "long", "-", *flags, "--anchors", "8", input=text)
    model = client.describe("long")
    assert (model.rows, model.skipped_rows, model.dropped_rows) == (30_000, 15_000, 0)


def test_a_total_is_flagged_or_else_skipped_with_a_warning(client, server, models, tmp_path):
    (path := tmp_path / "asked.csv").write_text("id,x\na,1\nb,2\nTotal,3\n")
    with pytest.warns(gpserve.FileWarning, match="line 4 is a total"):
        assert len(client.density("line", path)) == 2
    result = server.cli("density", "line", path, "--bad-rows", "flag", "--keep", "id")
    printed = pd.DataFrame(rows_of(result)).replace("", np.nan)
    for frame in printed, client.density("line", path, bad_rows="flag", keep="id"):
        assert frame.id.tolist() == ["a", "b", "Total"]
        assert frame["mean"].isna().tolist() == [False, False, True]
        assert frame.error[2] == "line 4: it looks like a total"
