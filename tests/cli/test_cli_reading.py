"""Files as people save them, checked by the exact table that reaches the server."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.user import refusal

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
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"'),
    "all quoted": '"x","kind","y"\n"1.5","red","a"\n"-2","dark blue","b"\n"","red","a"\n',
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Trial 4, second run, in full, by Lab 2\n\n" + CLEAN,
    "padded title": "Trial;;\n;;\n" + SEMICOLONS,
    "title that is the target": "y\n" + CLEAN,
    "title with a stray quote": 'The 5" pipes\n' + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "exponents and signs": CLEAN.replace("1.5", "+15E-1"),
    "pandas index": ",x,kind,y\n0,1.5,red,a\n1,-2,dark blue,b\n2,,red,a\n",
    "pandas index, read back": "Unnamed: 0,x,kind,y\n0,1.5,red,a\n1,-2,dark blue,b\n2,,red,a\n",
    "R write.csv": '"","x","kind","y"\n"1",1.5,"red","a"\n"2",-2,"dark blue","b"\n"3",NA,"red","a"',
    "R write.table": "x\tkind\ty\n1\t1.5\tred\ta\n2\t-2\tdark blue\tb\n3\tNA\tred\ta\n",
    **{word: CLEAN.replace("\n,", f"\n{word},") for word in ("NA", "N/A", "NaN", "null")},
}


@pytest.mark.parametrize("form", SAME)
def test_each_way_of_saving_gives_the_same_table(read, form):
    assert read(SAME[form]) == TABLE


REFUSED = {
    "stray word": ("x,y\n1,a\n2,b\noops,a\n", 'line 4: column "x": "oops" is not a number'),
    "after a two-line cell": ('x,y\n1,"a\nb"\n2,b\n?,a\n', 'line 5: column "x"'),
    "units row": ("x,y\nmm,\n1,a\n2,b\n", 'line 2: column "x": "mm"'),
    "short row": ("x,z,y\n1,2,a\n1,b\n", "line 3: it has 2 cells but the header on line 1 has 3"),
    "unquoted decimal comma": ("x,y\n1,5,a\n2,5,b\n", "line 2: it has 3 cells"),
    "open quote": ('x,y\n1,a\n2,"b\n3,a\n', "line 3: a quote is stray or never closed"),
    "Latin-1": ("x,y\n1,a\n2,café\n".encode("latin-1"), "line 3: this is not UTF-8"),
    "UTF-16": (CLEAN.encode("utf-16-le"), "line 1: this is not UTF-8"),
    "thousands or decimals": ('x,y\n"1,234",a\n"2,500",b\n', 'line 2: the comma in "1,234"'),
    "two marks": ("x;z;y\n1,5;7;a\n2,5;1.234;b\n", '"1.234" (line 3) has a point'),
    "money": ("x,y\n$1.50,a\n$2.25,b\n", 'line 2: column "x": "$1.50" is not a number'),
    "local dates": ("x,y\n01/02/2024,a\n02/02/2024,b\n", "is not a date like 2024-01-31"),
    "impossible date": ("x,y\n2024-02-28,a\n2024-02-30,b\n", 'line 3: column "x": "2024-02-30"'),
    "number among dates": ("x,y\n2024-02-28,a\n2024-02-29,b\n45000,a\n", 'line 4: column "x"'),
    "twin names": ("x,x,y\n1,2,a\n", 'two columns are named "x"'),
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
    result = server.cli("fit", "m", "-", "--target", "y", input=f"x,y\n{rows}?,a\n", check=False)
    assert "line 200002" in refusal(result)
    assert not server.api.ListModels().models


def test_what_was_skipped_is_reported(fit):
    result = fit("Title\n,x,y\n0,1,a\n\n,,\n1,2,b\n")
    assert "line 2 is the header" in result.stderr
    assert "skipped 2 empty rows" in result.stderr
    assert "column 1: an unnamed index" in result.stdout


def test_a_row_of_totals_is_pointed_out(fit):
    assert (
        "line 4 is read as data, but looks like a total" in fit("k,y\na,1\nb,2\nTotal,3\n").stderr
    )
    assert fit("k,y\nTotal,3\na,1\nb,2\n").stderr == ""


def test_a_cell_that_spells_the_target_is_not_the_header(read, fit):
    assert read(",x,y\n0,1,y\n1,2,n\n") == {"x": [1, 2], "y": ["y", "n"]}
    assert 'no column "y"' in refusal(fit("x,answer\n1,y\n2,n\n"))


def test_commas_that_could_group_thousands_need_a_word_or_evidence(read):
    assert read('x,y\n"1,234",a\n', "--decimal-comma")["x"] == [1.234]
    assert read("x\ty\n1,234\ta\n0,5\tb\n")["x"] == [1.234, 0.5]


def test_one_column_may_have_decimal_commas_and_missing_values(read):
    assert read('y\n1,5\n""\n2,25\n\n3\n') == {"y": [1.5, None, 2.25, 3]}


def test_a_few_numbers_with_a_recurring_word_are_categories(read, fit):
    def file(cells):
        return "x,y\n" + "".join(f"{cell},{'ab'[row % 2]}\n" for row, cell in enumerate(cells))

    seats = ["2", "4", "more"] * 3
    assert read(file(seats))["x"] == seats
    for cells in [[*range(30), *["more"] * 3], [*[1, 2] * 200, *["more"] * 3]]:
        assert '"more" is not a number' in fit(file(cells)).stderr


def test_iso_dates_and_times_are_days_since_1970(read):
    days = {
        "1970-01-03": 2,
        "1970-01-02T12:00": 1.5,
        "1970-01-02 06:00:00": 1.25,
        "1970-01-02T06:00:00.000Z": 1.25,
        "1970-01-02T06:00:00+06:00": 1,
        "1969-12-31T18:00-06:00": 0,
        "18:00:00": 0.75,
    }
    assert read("x,y\n" + "".join(f"{day},a\n" for day in days))["x"] == list(days.values())


def test_ranges_are_categories_and_flags_override_the_guess(read):
    content = 'age,zip,"a,b",c,y\n10-19,007,1,1,a\n20-29,7,$2,x,b\n'
    table = read(content, "--categorical", "zip,c", "--ignore", "a,b")
    assert table["age"] == ["10-19", "20-29"]
    assert table["zip"] == ["007", "7"]
    assert table["c"] == ["1", "x"]
    assert table["a,b"] == [None, None]


def test_labels_travel_as_written(read):
    assert read("x,y\n1,007\n2,1.0\n3,007\n")["y"] == ["007", "1.0", "007"]
    assert read("x,y\n1,01\n2,2\n3,3\n", "--task", "classify")["y"] == ["01", "2", "3"]
    assert read("x,y\n1,01\n2,2\n3,3\n")["y"] == [1, 2, 3]
    assert read("x,y\n1,0\n2,1\n", "--task", "regress")["y"] == [0, 1]


def test_types_that_show_only_late_in_a_long_file(read, recorder):
    count = 150_000
    table = read("word,number,y\n" + ",,0\n,,1\n" * (count // 2) + "late,4,2.5\n")
    assert len(recorder.fits[-1]) > 1
    assert table["word"] == [None] * count + ["late"]
    assert table["number"] == [None] * count + [4]
    assert table["y"] == [0, 1] * (count // 2) + [2.5]


WORDS = st.text('ab ,;\t"\né', max_size=6).map(lambda middle: f"w{middle}w")
ROWS = st.lists(st.tuples(st.floats(allow_nan=False), WORDS), min_size=1, max_size=8)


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
    assert read(text.getvalue()) == {"x": [x for x, _ in rows], "y": [y for _, y in rows]}
