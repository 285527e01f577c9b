"""Exposures, times, groups and censoring, through the command line, on the example data."""

import json
from xml.etree import ElementTree

import pandas as pd
import pytest
from support import Server
from support.user import EXAMPLES, numbers, refusal, rows_of

AIRLINE = EXAMPLES / "airline.csv"
INSURANCE = EXAMPLES / "insurance.csv"
SLEEP = EXAMPLES / "sleep.csv"
CAR = ["District=1", "Group=<1l", "Age=>35"]


@pytest.fixture(scope="module")
def patients(tmp_path_factory):
    rows = pd.read_csv(EXAMPLES / "gbsg2.csv")
    rows["censored"] = rows.pop("cens") == 0
    rows.to_csv(path := tmp_path_factory.mktemp("patients") / "patients.csv", index=False)
    return path


@pytest.fixture(scope="module")
def models(tmp_path_factory, patients):
    with Server(tmp_path_factory.mktemp("targets") / "store") as server:
        server.cli("fit", "airline", AIRLINE, "--target", "passengers")
        server.cli("fit", "claims", INSURANCE, "--target", "Claims", "--exposure", "Holders")
        server.cli("fit", "sleep", SLEEP, "--target", "Reaction", "--group", "Subject")
        server.cli("fit", "relapse", patients, "--target", "time", "--censored", "censored")
        yield server


def test_dates_alone_bring_a_trend_and_a_season(models):
    text = models.cli("describe", "airline").stdout
    assert "month every year" in text
    assert "1949-01-01 to 1960-12-01" in text
    july, november = (
        numbers(rows_of(models.cli("density", "airline", f"month=1961-{month}-01")), "mean")[0]
        for month in ("07", "11")
    )
    assert 622 < july < 750  # the July before had 622
    assert 390 < november < 480  # and the November 390


def test_a_column_may_have_several_periods(models):
    flags = ["--periodic", "month=365.25", "--periodic", "month=1000", "--time", "month", "--json"]
    info = json.loads(models.cli("fit", "two", AIRLINE, "--target", "passengers", *flags).stdout)
    assert [cycle["period"] for cycle in info["cycles"]] == [365.25, 1000]


def test_the_mean_is_proportional_to_the_exposure_and_no_row_is_taken_for_a_copy(models):
    few, many = (
        numbers(rows_of(models.cli("density", "claims", *CAR, f"Holders={holders}")), "mean")[0]
        for holders in (3, 300)
    )
    assert many == pytest.approx(100 * few)
    assert "Copies" not in models.cli("describe", "claims").stdout


def test_a_row_without_its_group_is_of_a_new_one(models):
    known, unseen, nameless = (
        rows_of(models.cli("density", "sleep", "Days=9", *subject))[0]
        for subject in (["Subject=334"], ["Subject=1"], [])
    )
    assert unseen == nameless
    assert float(known["sd"]) < float(unseen["sd"]) / 1.5
    text = models.cli("describe", "sleep").stdout
    assert "for a new group" in text
    assert "for a known group" in text


def test_survival_agrees_with_kaplan_meier(models, patients):
    curves = rows_of(models.cli("density", "relapse", patients, "--grid", "365,1826"))
    survival = 1 - pd.DataFrame(curves).astype(float).groupby("y").cdf.mean()
    assert list(survival) == pytest.approx([0.916, 0.492], abs=0.03)
    scores = {row["score"]: row for row in rows_of(models.cli("evaluate", "relapse", patients))}
    assert 0.68 < float(scores["concordance"]["model"]) < 0.76


@pytest.mark.parametrize(
    ("flag", "good", "bad"),
    [
        ("--exposure", "2", "-1"),
        ("--censored", "0", "gone"),
        ("--group", "a", ""),
        ("--time", "2024-01-01", ""),
    ],
)
def test_a_bad_value_names_its_line(models, tmp_path, flag, good, bad):
    (path := tmp_path / "rows.csv").write_text(f"c,y\n{good},1\n{good},2\n{bad},3\n{good},5\n")
    assert "line 4" in refusal(
        models.cli("fit", "m", path, "--target", "y", flag, "c", check=False)
    )


def test_pictures_show_dates_bars_and_survival(models, patients, tmp_path):
    for arguments, labels in [
        (["airline", AIRLINE, "--range", "1958-01-01:1964-06-01"], {"1963", "median"}),
        (["airline", "--range", "1961-01-01T00:00:1961-12-31T12:00"], {"1961-07"}),
        (["claims", *CAR, "Holders=30"], {"probability"}),
        (["sleep", SLEEP, "Subject=308", "--range=-2:14"], {"14"}),
        (["relapse", patients], {"survival", "the file's rows: Kaplan-Meier"}),
        (["relapse", "horTh=yes"], {"survival"}),
    ]:
        assert models.cli("plot", *arguments).stderr == ""
        assert models.cli("plot", *arguments, "-o", tmp_path / "out.svg").stderr == ""
        texts = ElementTree.parse(tmp_path / "out.svg").iter("{http://www.w3.org/2000/svg}text")
        assert labels <= {"".join(text.itertext()).strip() for text in texts}
    assert "FROM:TO" in refusal(models.cli("plot", "sleep", "--range", "9:1", check=False))
