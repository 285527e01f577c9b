"""The files and ranges of `suggest` are read as any table is."""

import pytest
from support import Server
from support.user import refusal, rows_of, write_csv


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    """The model "dose" peaks at 1.234, and "day" rises through January."""
    folder = tmp_path_factory.mktemp("trials")
    doses = [k / 8 for k in range(25)]
    write_csv(folder / "dose", Dose=doses, y=[-((dose - 1.234) ** 2) for dose in doses])
    days = range(1, 29)
    write_csv(folder / "day", Day=[f"2024-01-{k:02}" for k in days], y=[k + k % 3 for k in days])
    with Server(folder / "store") as server:
        for name in "dose", "day":
            server.cli("fit", name, folder / name, "--target", "y", "--task", "regress")
        yield server


def best(server, *arguments):
    return rows_of(server.cli("suggest", *arguments, "--goal", "maximize"))[0]


def test_candidates_and_pending_runs_each_have_their_own_notation(trials, tmp_path):
    def file(name, separator, mark, doses):
        lines = [f"Dose{separator}note", *(f"{dose}{separator}a" for dose in doses)]
        (tmp_path / name).write_text("\n".join(lines).replace(".", mark) + "\n")
        return tmp_path / name

    picks = [
        best(
            trials,
            "dose",
            file("candidates", *of_candidates, ["1.234", "1.301", "2.901"]),
            "--pending",
            file("pending", *of_pending, ["1.234"]),
        )
        for of_candidates in (",.", ";,")
        for of_pending in (",.", ";,")
    ]
    assert picks[0]["row"] == "2"
    assert picks == [picks[0]] * 4


@pytest.mark.parametrize(
    ("flags", "day"),
    [
        ("Day=2024-01-03,2024-01-27", "2024-01-27"),
        (" DAY=2024-01-03T06:00,2024-01-27T06:00", "2024-01-27 06:00:00"),
        ("day=03/01/2024,12/01/2024|--date-format|dmy", "2024-01-12"),
        ("day=2024-01-03T06:00:2024-01-03T06:00", "2024-01-03 06:00:00"),
        ("day=2024-01-03T06:00", "2024-01-03 06:00:00"),
    ],
)
def test_a_range_may_hold_dates_under_any_spelling_of_the_name(trials, flags, day):
    assert best(trials, "day", "--rule", "ucb", "--range", *flags.split("|"))["Day"] == day


def test_the_api_matches_the_names_of_ranges_too(trials):
    ranges = [{"column": "dose", "low": 2, "high": 2}]
    (column,) = trials.api.Suggest(model="dose", ranges=ranges).settings.columns
    assert (column.name, column.numbers) == ("Dose", [2])


def test_an_end_that_could_be_thousands_is_refused(trials):
    for command, text in ("suggest", "Dose=1,000:2,000"), ("plot", "1,000:2,000"):
        assert "not a range" in refusal(trials.cli(command, "dose", "--range", text, check=False))
