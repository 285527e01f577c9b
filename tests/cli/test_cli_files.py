"""A messy file gives the model of its clean twin, on a real server."""

import datetime
import json
import random

import openpyxl
import pytest
from support.user import numbers, refusal, rows_of, write_csv

ROWS = 120
generator = random.Random(1)
CLEAN = {
    "day": [
        datetime.date(2024, 1, 1) + datetime.timedelta(generator.randrange(90)) for _ in range(ROWS)
    ],
    "rate": [generator.randrange(200, 3000) / 100 for _ in range(ROWS)],
    "town": [generator.choice(["Paris", "Orléans"]) for _ in range(ROWS)],
}
CLEAN["paid"] = [
    round(
        1000
        + 90 * rate
        + 30 * day.toordinal() % 2700
        + 900 * (town == "Paris")
        + generator.gauss(0, 50)
    )
    for day, rate, town in zip(*CLEAN.values(), strict=True)
]
QUICK = ("--task", "regress", "--kernel", "matern52")


def answers(server, file, *flags):
    server.cli("fit", "m", file, "--target", "paid", *QUICK, *flags)
    return rows_of(server.cli("density", "m", file, *flags))


@pytest.fixture
def expected(server, tmp_path):
    return answers(server, write_csv(tmp_path / "clean.csv", **CLEAN))


def test_money_percentages_dates_and_spellings(server, tmp_path, expected):
    file = write_csv(
        tmp_path / "messy.csv",
        Day=[day.strftime("%d/%m/%Y") for day in CLEAN["day"]] + ["Total"],
        RATE=[f"{rate}%" for rate in CLEAN["rate"]] + [""],
        town=[town.upper() if row % 7 == 0 else town for row, town in enumerate(CLEAN["town"])]
        + [""],
        Paid=[f"${paid:,}" for paid in [*CLEAN["paid"], sum(CLEAN["paid"])]],
    )
    assert answers(server, file) == expected
    described = server.cli("describe", "m").stdout
    for finding in ("Money          Paid", "2024-01-0", "%, median", "are one category"):
        assert finding in described
    serial = server.cli("density", "m", "day=45300", "rate=5", "town=Paris", check=False)
    assert "bare number" in refusal(serial)
    server.cli("plot", "m", file, "--x", "Day", "-o", tmp_path / "fan.svg")


def test_semicolons_with_decimal_commas_and_points_for_thousands(server, tmp_path, expected):
    lines = [
        f"{day:%d.%m.%Y};{str(rate).replace('.', ',')};{town};{paid // 1000}.{paid % 1000:03}\n"
        for day, rate, town, paid in zip(*CLEAN.values(), strict=True)
    ]
    (tmp_path / "local.csv").write_text("day;rate;town;paid\n" + "".join(lines), "latin1")
    assert answers(server, tmp_path / "local.csv", "--encoding", "latin1") == expected


@pytest.mark.parametrize("epoch", [datetime.datetime(1899, 12, 30), datetime.datetime(1904, 1, 1)])
def test_a_workbook(server, tmp_path, expected, epoch):
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["Takings, first quarter"])
    book.active.append([])
    book.active.append(list(CLEAN))
    for day, rate, town, paid in zip(*CLEAN.values(), strict=True):
        book.active.append([day, rate / 100, town, paid])
        book.active.cell(book.active.max_row, 2).number_format = "0.00%"
        book.active.cell(book.active.max_row, 4).number_format = '#,##0 "days"'
    book.save(file := tmp_path / "book.xlsx")
    assert answers(server, file) == expected

    book.create_sheet("Notes").append(["kept by hand"])
    book.save(file)
    assert "--sheet" in refusal(server.cli("density", "m", file, check=False))
    assert answers(server, file, "--sheet", "1") == expected
    book.active["B5"] = "=B4"
    book.save(file)
    assert "never worked out" in refusal(
        server.cli("density", "m", file, "--sheet", "Sheet", check=False)
    )


def test_a_row_of_empty_cells_gets_an_answer(server, expected):
    content = "day,rate,town\n,,\n" + ",".join(
        str(CLEAN[name][0]) for name in ("day", "rate", "town")
    )
    empty, first = numbers(rows_of(server.cli("density", "m", "-", input=content)), "mean")
    assert min(CLEAN["paid"]) < empty < max(CLEAN["paid"])
    assert first == pytest.approx(float(expected[0]["mean"]))


def test_a_category_named_total_is_not_skipped(server, tmp_path):
    brands = ["Total", "Shell", "BP"] * 10
    file = write_csv(tmp_path / "rows.csv", brand=brands, y=[name[0] for name in brands])
    server.cli("fit", "m", file, "--target", "y")
    answers = rows_of(server.cli("predict", "m", "-", input="brand,z\nBP,1\nBP,1\nTotal,2\n"))
    assert [row["label"] for row in answers] == ["B", "B", "T"]


def test_faults_are_named_together_with_the_line_of_the_first(server):
    content = "a,b,y\n1,01/02/2024,u\n2,02/02/2024,v\noops,03/02/2024,u\n"
    message = refusal(server.cli("fit", "m", "-", "--target", "y", input=content, check=False))
    assert "line 4" in message and "--na" in message and "--date-format" in message
    flags = ("--na", "oops", "--date-format", "dmy", "--json")
    model = json.loads(server.cli("fit", "m", "-", "--target", "y", *flags, input=content).stdout)
    assert model["notation"]["na"] == ["oops"]


def test_a_target_of_dates_is_answered_in_dates(server, tmp_path):
    file = write_csv(tmp_path / "clean.csv", **CLEAN)
    server.cli("fit", "m", file, "--target", "day", *QUICK)
    assert rows_of(server.cli("density", "m", file))[0]["q50"].startswith("202")


def test_a_column_may_turn_to_text_after_many_batches(server):
    rows = "".join(f"{row % 2},{'ab'[row % 2]}\n" for row in range(140_000))
    server.cli("fit", "m", "-", "--target", "y", input=f"x,y\n{rows}?,a\n+1,b\n")
    assert rows_of(server.cli("predict", "m", "x=1"))[0]["label"] == "b"


def test_an_update_sends_only_the_new_rows(server, tmp_path):
    first, rest = (
        {name: cells[part] for name, cells in CLEAN.items()}
        for part in (slice(100), slice(100, None))
    )
    write_csv(old := tmp_path / "old.csv", **first)
    write_csv(new := tmp_path / "new.csv", **rest)
    server.cli("fit", "m", old, "--target", "paid", *QUICK)
    assert "--updatable" in refusal(server.cli("update", "m", new, check=False))
    server.cli("fit", "m", old, "--like", "m", "--updatable")
    server.restart()
    for _ in range(2):
        model = json.loads(
            server.cli("update", "m", new, "--request-id", "week 1", "--json").stdout
        )
        assert (model["version"], model["rows"]) == (3, ROWS)
    assert server.api.GetModel(model="m").model.options.kernel == 3  # matern52
