"""Files as people save them, checked by the exact table that reaches the server."""

import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.user import refusal, rows_of

CLEAN = "x,kind,y\n1.5,red,a\n-2,dark blue,b\n,red,a\n"
TABLE = {"x": [1.5, -2, None], "kind": ["red", "dark blue", "red"], "y": ["a", "b", "a"]}
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def fit(recorder):
    def run(content, *flags):
        data = content.encode() if isinstance(content, str) else content
        result = recorder.cli(
            "fit", "m", "-", "--target", "y", *flags, input=data, text=False, check=False
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        return result

    return run


@pytest.fixture
def read(fit, recorder):
    def run(content, *flags):
        result = fit(content, *flags)
        assert result.returncode == 0, result.stderr
        return recorder.fitted_columns()

    return run


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "all quoted": '"x","kind","y"\n"1.5","red","a"\n"-2","dark blue","b"\n"","red","a"\n',
    "spaces": CLEAN.replace(",", " , "),
    "blank lines": CLEAN.replace("\n", "\n\n  \n"),
    "empty rows at the end": CLEAN + ",,\n,,\n",
    "a total": CLEAN + ",,\nTotal,,\n,,\n",
    "a second title and header": CLEAN.replace("-2,", ",,\nPart two\nx,kind,y\n-2,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Trial 4, second run, in full, by Lab 2\n\n" + CLEAN,
    "padded title": "Trial;;\n;;\n" + SEMICOLONS,
    "title that is the target": "y\n" + CLEAN,
    "title with a stray quote": 'The 5" pipes\n' + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "exponents": CLEAN.replace("1.5", "15E-1"),
    "pandas index": ",x,kind,y\n0,1.5,red,a\n1,-2,dark blue,b\n2,,red,a\n",
    "pandas index, read back": "Unnamed: 0,x,kind,y\n0,1.5,red,a\n1,-2,dark blue,b\n2,,red,a\n",
    "R write.csv": '"","x","kind","y"\n"1",1.5,"red","a"\n"2",-2,"dark blue","b"\n"3",NA,"red","a"',
    "R write.table": "x\tkind\ty\n1\t1.5\tred\ta\n2\t-2\tdark blue\tb\n3\tNA\tred\ta\n",
}


@pytest.mark.parametrize("form", SAME)
def test_each_way_of_saving_gives_the_same_table(read, form):
    assert read(SAME[form]) == TABLE


REFUSED = {
    "short row": ("x,z,y\n1,2,a\n1,b\n", "line 3: it has 2 cells but the header on line 1 has 3"),
    "unquoted decimal comma": ("x,y\n1,5,a\n2,5,b\n", "line 2: it has 3 cells"),
    "open quote": ('x,y\n1,a\n2,"b\n3,a\n', "line 3: a quote is stray or never closed"),
    "Latin-1": ("x,y\n1,a\n2,café\n".encode("latin-1"), "pass its --encoding"),
    "UTF-16": (CLEAN.encode("utf-16-le"), "line 1: this is not UTF-8"),
    "gzip cut short": (gzip.compress(CLEAN.encode())[:-6], "damaged or cut short"),
    "Parquet": (b"PAR1\x15\x00", "read_parquet"),
    "old workbook": (b"\xd0\xcf\x11\xe0\x00", "save it as .xlsx"),
    "broken workbook": (b"PK\x03\x04\x00", "damaged workbook"),
    "no header": ("1,2\n3,4\n", "pass --no-header"),
    "twin targets": ("x,y,y\n1,2,a\n", 'two columns are named "y"'),
    "no rows": ("x,y\n", "no rows"),
    "empty": ("", "is empty"),
    "endless line": ("x" * 17_000_000, "line 1: it is over the limit"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_faulty_or_ambiguous_file_is_refused_by_line(fit, recorder, fault):
    content, message = REFUSED[fault]
    assert message in refusal(fit(content))
    assert not any(recorder.fits)


def test_a_fault_after_the_first_batches_fits_nothing(server):
    rows = "".join(f"{i},{'ab'[i % 2]}\n" for i in range(200_000))
    result = server.cli("fit", "m", "-", "--target", "y", input=f"x,y\n{rows}oops,a\n", check=False)
    assert "line 200002" in refusal(result)
    assert not server.api.ListModels().models


def test_what_was_skipped_is_reported(fit):
    result = fit("Title\n,x,y\n0,1,a\n\n1,2,b\n,,\n")
    assert "line 2 is the header" in result.stderr
    assert "skipped 2 empty rows" in result.stderr
    assert "column 1: an unnamed index" in result.stdout


def test_a_total_is_skipped_only_at_the_end(fit, read):
    assert "line 4 is a total" in fit("k,y\na,1\nb,2\nTotal,3\n").stderr
    assert read("k,y\nTotal,3\na,1\n")["k"] == ["Total", "a"]
    assert read("k,y\nTotal,3\na,1\nTotal,4\n")["k"] == ["Total", "a", "Total"]


def test_an_empty_row_keeps_its_place_among_the_answers(recorder):
    content = "x,kind\n1,a\n,\n\n3,c\n,\n"
    rows = rows_of(recorder.cli("predict", "m", "-", input=content))
    assert [row["p_a"] for row in rows] == ["1", "", "3"]


def test_names_match_in_any_case_and_repeated_ones_are_numbered(recorder, read):
    assert read("x,x,x.1,Y\n1,2,3,a\n") == {"x": [1], "x.2": [2], "x.1": [3], "Y": ["a"]}
    assert rows_of(recorder.cli("predict", "m", "-", input="KIND, X\na,2\n"))[0]["p_a"] == "2"
    twins = recorder.cli("predict", "m", "-", input="x,x,kind\n1,2,a\n", check=False)
    assert 'two columns are named "x"' in refusal(twins)


@pytest.mark.parametrize("encoding", ["latin1", "windows-1252", "utf-16"])
def test_a_stated_encoding_is_decoded(read, encoding):
    content = "t (°C),y\n" + "1,café\n" * 30_000
    expected = {"t (°C)": [1] * 30_000, "y": ["café"] * 30_000}
    assert read(content.encode(encoding), "--encoding", encoding) == expected


def test_a_file_without_a_header_has_numbered_columns(recorder):
    recorder.cli("fit", "m", "-", "--no-header", "--target", "column2", input="1;a\n2;b\n")
    assert recorder.fitted_columns() == {"column1": [1, 2], "column2": ["a", "b"]}


def test_a_quote_within_a_cell_is_text(read):
    assert read('x\ty\n5"\ta\n6" by 2"\tb\n')["x"] == ['5"', '6" by 2"']


def test_a_cell_that_spells_the_target_is_not_the_header(read, fit):
    assert read(",x,y\n0,1,y\n1,2,n\n") == {"x": [1, 2], "y": ["y", "n"]}
    assert 'no column "y"' in refusal(fit("x,answer\n1,y\n2,n\n"))


@pytest.mark.parametrize(
    "cells",
    [
        ["1.234", "12.500"],
        ["007", "7"],
        ["3.1", "3.10"],
        ["3.10", "3.11"],
        ["250.1", "250.10", "250.01"],
        ["NA", "NA"],
        ["9007199254740993", "1"],
        ["1e999", "1"],
    ],
)
def test_cells_that_a_number_could_misstate_travel_as_text(read, cells):
    assert read("x,y\n" + "".join(f"{cell},a\n" for cell in cells))["x"] == cells


def test_fixed_decimals_travel_as_numbers_to_the_last_batch(read):
    table = read("x,z,y\n2.05,0.0,a\n" + "2.50,1.0,a\n" * 100_000)
    assert table["x"] == [2.05] + [2.5] * 100_000 and table["z"] == [0] + [1] * 100_000


def test_one_column_may_have_decimal_commas_and_missing_values(read):
    assert read('y\n1,5\n""\n2,25\n\n3\n') == {"y": ["1,5", None, "2,25", "3"]}


def test_flags_say_how_columns_travel(read):
    content = 'age,zip,"a,b",c,y\n10-19,007,1,1,a\n20-29,7,$2,x,b\n'
    table = read(content, "--categorical", "zip,c", "--ignore", "a,b")
    assert table["age"] == ["10-19", "20-29"]
    assert table["zip"] == ["007", "7"]
    assert table["c"] == ["1", "x"]
    assert table["a,b"] == [None, None]


def test_labels_travel_as_written(read):
    assert read("x,y\n1,007\n2,1.0\n3,007\n")["y"] == ["007", "1.0", "007"]
    assert read("x,y\n1,01\n2,2\n3,3\n", "--task", "classify")["y"] == ["01", "2", "3"]


WORDS = st.text('ab ,;\t"\né', max_size=6).map(lambda middle: f"w{middle}w")
ROWS = st.lists(st.tuples(st.floats(-1e15, 1e15), WORDS), min_size=1, max_size=8)


@settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(ROWS, st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_whatever_a_csv_library_writes_reads_back_exactly(read, rows, separator, end, quote_all):
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows([("x", "y"), *rows])
    table = read(text.getvalue())
    assert list(zip(map(float, table["x"]), table["y"], strict=True)) == rows
