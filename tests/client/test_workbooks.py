"""What each cell of a workbook is read as, and files that would unpack to gigabytes."""

import gzip
import subprocess

import pytest
from support import BIN
from support.workbooks import cell, row, workbook

import gpserve

HEADER = row(cell("x"), cell("y"))


@pytest.fixture
def read(tmp_path):
    def run(data, **options):
        (tmp_path / "book").write_bytes(data)
        return gpserve.read(tmp_path / "book", **options).to_dict("list")

    return run


@pytest.mark.parametrize(
    ("code", "number", "shown"),
    [
        ("mm:ss.00", 9.6 / 86_400, "00:00:09.600"),
        ("0.0_%", 1.5, 1.5),
        ("0.0%", 0.285, "28.5%"),
        ("h:mm", 45_000.75, "2023-03-15 18:00:00"),
        ("h:mm", 0.75, "18:00:00"),
        ("[HH]:MM", 1.5, "36:00:00"),
        ("[h]:mm", -1.5, "-36:00:00"),
        ("[mm]", 2000, "48000:00:00"),
        ("[Red]yyyy-mm-dd", 1, "1900-01-01"),
        ("yyyy-mm-dd", 61, "1900-03-01"),
        ("yyyy-mm-dd hh:mm", 0.5, "12:00:00"),
        *((built_in, 45_000, "2023-03-15") for built_in in (14, 27, 31, 57, 58, 71, 81)),
        *((built_in, 0.25, "06:00:00") for built_in in (20, 32, 33, 46)),
    ],
)
def test_a_number_is_read_by_its_format(read, code, number, shown):
    assert read(workbook(HEADER, row(cell(number, 1), cell(1)), formats=[code]))["x"] == [shown]


def test_escapes_errors_and_shared_text(read):
    cells = [
        cell("a_x000D_b _x005F_x0041_ _xD83D__xDE00_"),
        cell(0, kind="s"),
        cell("#SPILL!", kind="e"),
        cell("#BUSY!", kind="e"),
    ]
    book = workbook(HEADER, *(row(each, cell(1)) for each in cells), texts=['5"\twide'])
    assert read(book)["x"] == ["ab _x0041_ \U0001f600", '5"\twide', "#SPILL!", "#N/A"]


def test_a_merged_cell_fills_its_rows_but_a_title_stays_one(read):
    book = workbook(
        row(cell("Title")),
        HEADER,
        *(row(cell(name), cell(1)) for name in ("a", "", "b", "")),
        after='<mergeCells><mergeCell ref="A1:B1"/><mergeCell ref="A3:A4"/></mergeCells>',
    )
    assert read(book)["x"] == ["a", "a", "b", ""]


def test_sheets_are_numbered_as_their_tabs_are(read):
    book = workbook(HEADER, row(cell(1), cell(2)))
    assert read(book, sheet=2) == read(book) == {"x": [1], "y": [2]}
    with pytest.raises(ValueError, match="is a chart"):
        read(book, sheet=1)


def test_formulas_must_have_been_worked_out(read):
    def book(*results, settings='<calcPr fullCalcOnLoad="1"/>'):
        rows = (row(cell(1), cell(each, at="B2", kind="n", formula="A2")) for each in results)
        return workbook(HEADER, *rows, settings=settings)

    for stale in book(0, 0), book("", settings=""):
        with pytest.raises(ValueError, match=r"B2.*never worked out"):
            read(stale)
    assert read(book(0, 3))["y"] == [0, 3]
    assert read(book(0, 0, settings=""))["y"] == [0, 0]


@pytest.mark.parametrize("numbers", [[1.234, 2.5, 3.125], [1, 2, 3]])
def test_text_with_a_comma_among_numbers_needs_its_mark(client, server, tmp_path, numbers):
    rows = (row(cell(x), cell(at + 0.5)) for at, x in enumerate([*numbers * 4, "7,722"]))
    (path := tmp_path / "book").write_bytes(workbook(HEADER, *rows))
    fit = ("fit", "m", path, "--target", "y")
    assert '"7,722" has a mark that could be' in server.cli(*fit, check=False).stderr
    with pytest.raises(gpserve.InvalidInput, match="--decimal-comma"):
        client.fit("m", path, "y")
    for flag, mark, value in ("--decimal-comma", ",", 7.722), ("--decimal-point", ".", 7722):
        server.cli(*fit, flag)
        for model in client.describe("m"), client.fit("m", path, "y", decimal_mark=mark):
            assert (model.columns[0].minimum, model.columns[0].maximum) == (numbers[0], value)
    client.fit("plain", {"x": numbers * 4, "y": range(12)}, "y")
    with pytest.raises(gpserve.InvalidInput, match="--decimal-comma"):
        client.read_table("plain", path)


TWENTY = [HEADER, *[row(cell(1), cell(2))] * 20]
SMALL_BUT_HUGE = {
    "stray cell": lambda: workbook(*TWENTY, row(cell(1, at="Z1048576"), at="1048576")),
    "far stray cell": lambda: workbook(*TWENTY, row(cell("a", at="ZZ1048576"), at="1048576")),
    "shared text": lambda: workbook(row(cell(0, kind="s") * 16_000), texts=["a" * 2**20]),
    "empty cells": lambda: workbook(row("<c/>" * 50_000_000)),
    "merged cells": lambda: workbook(
        *TWENTY, row(cell(1), at="1048576"), after='<mergeCell ref="A2:A1048576"/>' * 1000
    ),
    "empty rows": lambda: gzip.compress(b"x,y\n1,2\n" + b",\n" * 31_000_000 + b"1,2\n"),
    "wide empty rows": lambda: gzip.compress(
        b"y" + b",x" * 9000 + b"\n" + (b",\n" * 9000 + b"1," * 9000 + b"1\n") * 20
    ),
    "commas": lambda: gzip.compress(b"x,y\n" + b"," * 15_000_000 + b"\n"),
}


@pytest.mark.parametrize("kind", SMALL_BUT_HUGE)
def test_a_small_file_never_takes_gigabytes(client, server, tmp_path, kind):
    path = tmp_path / "small"
    path.write_bytes(SMALL_BUT_HUGE[kind]())
    command = [BIN / "gpserve", "fit", "m", path, "--target", "y", "--server", server.address]
    capped = subprocess.run(
        ["prlimit", f"--data={500 << 20}", "--cpu=20", *command], capture_output=True, text=True
    )
    assert capped.returncode == 1 and "over the limit" in capped.stderr
    with pytest.raises(gpserve.InvalidInput, match="over the limit"):
        client.read(path)
