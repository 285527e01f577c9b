"""gpserve.read, and paths as rows. The command line has the same reader."""

import datetime
import gzip

import openpyxl
import pandas as pd
import pytest
from support.user import EXAMPLES

import gpserve

CLEAN = {"zip": ["02139", "7"], "size": ['5"', "1,5"], "n": [3, -4]}


def read(tmp_path, data, **options):
    (tmp_path / "table").write_bytes(data if isinstance(data, bytes) else data.encode())
    return gpserve.read(tmp_path / "table", **options).to_dict("list")


@pytest.mark.parametrize(
    "data",
    [
        'zip,size,n\n02139,"5""",3\n7,"1,5",-4\n',
        'zip\tsize\tn\r02139\t5"\t3\r7\t1,5\t-4',
        '\ufeffzip; size ;n;;\r\n02139;5";3;;\r\n\r\n7; "1,5";-4\r\n',
        'Sales, by zip\n\n|zip|size|n\n0|02139|5"|3\n1|7|1,5|-4\n',
        'Sales;;\nzip;size;n\n02139;5";3\n7;1,5;-4\n',
        'zip;size;n\n02139;5";3\nSouth\nzip;size;n\n7;1,5;-4\n;;\nTotal;;-1\n;;\n',
        'Sales;2024;\nzip;size;n\n02139;5";3\n7;1,5;-4\n',
        'zip;size;n\n02139;5";3\n7;1,5;-4\nTotal;;-1\nSource: ledger\n',
        'zip;size;n\n02139;5";3\n7;1,5;-4\nTotal;;-1\nSource: ledger;;\n',
        'zip\tsize\tn\nfirst\t02139\t5"\t3\nsecond\t7\t1,5\t-4\n',
        gzip.compress(b'zip;size;n\n02139;5";3\n7;1,5;-4\n'),
        gzip.compress(b'zip;size;n\n02139;5";3\n') + gzip.compress(b"7;1,5;-4\n") + bytes(3),
    ],
)
def test_separators_titles_and_clutter_make_no_difference(tmp_path, data):
    assert read(tmp_path, data) == CLEAN


def test_awkward_shapes(tmp_path):
    assert read(tmp_path, "x\n1,5\n2,5\n") == {"x": ["1,5", "2,5"]}
    assert read(tmp_path, "tags,y\na;b;c,u\nd;e;f,v\n") == {
        "tags": ["a;b;c", "d;e;f"],
        "y": ["u", "v"],
    }
    assert read(tmp_path, "a,a\n,\nx,y\n,\n") == {"a": ["", "x"], "a.1": ["", "y"]}
    assert read(tmp_path, "a,b\ntotal,1\nnet,2\ntotal,3\n")["b"] == [1, 2, 3]
    assert read(tmp_path, "name,2023,2024\nbob,x,y\n") == {
        "name": ["bob"],
        "2023": ["x"],
        "2024": ["y"],
    }
    assert read(tmp_path, "a,b\n") == {"a": [], "b": []}
    assert read(tmp_path, "a b\n1 2\n", separator=" ") == {"a": [1], "b": [2]}
    assert read(tmp_path, "1,2\n3,4\n", header=False) == {"column1": [1, 3], "column2": [2, 4]}
    assert read(tmp_path, "by,me\na,b\n1,2\n", header=2) == {"a": [1], "b": [2]}
    assert read(tmp_path, "°C\n1\n".encode("latin-1"), encoding="latin-1") == {"°C": [1]}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4: it has 3 cells but the header on line 1 has 2"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3: a quote is stray or never closed"),
        (b"a\n20\xb0\n", "line 2: this is not UTF-8.*encoding"),
        (gzip.compress(b"a\n1\n")[:-6], "damaged or cut short"),
        (gzip.compress(b"a\n1\n")[:10] + b"\xff" * 20, "damaged or cut short"),
        (b"PK\x03\x04 and no more", "damaged workbook"),
        (b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, data, words):
    with pytest.raises(ValueError, match=f"table.*{words}"):
        read(tmp_path, data)


def test_a_workbook_gives_what_its_cells_show(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Sales")
    day = datetime.datetime(2024, 1, 31)
    for row in (
        ["A title"],
        ["day", "zip", 2024],
        [day, "007", 1.5],
        [],
        [day, "7", "#DIV/0!"],
        [""],
    ):
        sheet.append(row)
    sheet["C3"].number_format = "0%"
    book.save(tmp_path / "book")
    for chosen in None, "Sales", 2:
        frame = gpserve.read(tmp_path / "book", sheet=chosen)
        assert frame.loc[[0, 2]].to_dict("list") == {
            "day": ["2024-01-31"] * 2,
            "zip": ["007", "7"],
            "2024": ["150%", "#DIV/0!"],
        }
        assert len(frame) == 3
    with pytest.raises(ValueError, match='no sheet "Costs"'):
        gpserve.read(tmp_path / "book", sheet="Costs")


def test_a_path_gives_the_model_that_the_command_line_fits(client, server):
    path = EXAMPLES / "insurance.csv"
    server.cli("fit", "typed", path, "--target", "Claims")
    model = client.fit("m", path, "Claims")
    assert not model.classes
    pd.testing.assert_frame_equal(client.density(model, str(path)), client.density("typed", path))


@pytest.mark.parametrize(("separator", "least"), [(",", 1100), (";", 1.1)])
def test_the_separator_settles_what_a_comma_means(client, server, tmp_path, separator, least):
    path = tmp_path / "masses.csv"
    rows = pd.DataFrame({"mass": [f"1,{100 + at}" for at in range(20)], "y": list("ab" * 10)})
    rows.to_csv(path, sep=separator, index=False)
    server.cli("fit", "m", path, "--target", "y")
    for model in client.describe("m"), client.fit("m", gpserve.read(path)[:-1], "y"):
        assert client.read_table(model, path).mass[0] == least
    assert client.read_table(client.fit("m", path, "y", decimal_mark=","), path).mass[0] == 1.1


@pytest.mark.parametrize(
    ("separator", "other", "mass"),
    [
        (",", "1,5", 1.1),
        (",", "0,125", 1.1),
        (",", "1234,567", 1.1),
        (",", "1,234,567", 1100),
        (",", "Smith, J", 1100),
        (";", "1,5", 1.1),
    ],
)
def test_both_clients_judge_the_decimal_mark_alike(
    client, server, tmp_path, separator, other, mass
):
    path = tmp_path / "masses.csv"
    masses = [f"1,{100 + at}" for at in range(20)]
    rows = pd.DataFrame({"mass": masses, "other": other, "y": list("ab" * 10)})
    rows.to_csv(path, sep=separator, index=False)
    server.cli("fit", "typed", path, "--target", "y")
    typed, model = client.describe("typed"), client.fit("m", path, "y")
    assert model.notation.decimal_mark == typed.notation.decimal_mark
    assert [each.columns[0].minimum for each in (typed, model)] == [mass, mass]


@pytest.mark.parametrize("label", ["Sum", "sum:", "Totals:"])
def test_both_clients_skip_the_same_totals(server, tmp_path, label):
    assert read(tmp_path, f"a,b\nu,1\nv,2\n{label},3\n") == {"a": ["u", "v"], "b": [1, 2]}
    assert "is a total" in server.cli("fit", "m", tmp_path / "table", "--target", "a").stderr
    assert read(tmp_path, f"a,b\nu,1\n{label},3\n")["b"] == [1, 3]


def test_hidden_sheets_are_passed_over_and_several_are_refused(tmp_path):
    book = openpyxl.Workbook()
    for name in "Old", "New":
        book.create_sheet(name).append([name])
    book.save(tmp_path / "book")
    with pytest.raises(ValueError, match='several sheets.*"Sheet", "Old", "New"'):
        gpserve.read(tmp_path / "book")
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "book")
    assert list(gpserve.read(tmp_path / "book")) == ["New"]
    assert list(gpserve.read(tmp_path / "book", sheet="Old")) == ["Old"]


def test_a_long_file_comes_in_parts_that_may_differ_in_type(client, tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("n,code\n" + "".join(f"{n},{n}\n" for n in range(100_000)) + ",007\n")
    frame = client.read(path)
    assert frame.n[:-1].tolist() == list(range(100_000)) and frame.n.isna().sum() == 1
    assert frame.code.tolist() == [*map(str, range(100_000)), "007"]


def test_the_client_alone_has_the_default_server_read_for_it(client, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert read(tmp_path, "a,b\n1,x\n") == {"a": [1], "b": ["x"]}


def test_a_model_keeps_its_category_named_total(client, tmp_path):
    brands = ["Total", "Shell", "BP"] * 10
    model = client.fit("m", {"brand": brands, "y": [name[0] for name in brands]}, "y")
    (tmp_path / "rows").write_text("brand,z\nBP,1\nBP,1\nTotal,2\n")
    assert client.predict(model, tmp_path / "rows").label.tolist() == ["B", "B", "T"]


def test_versions_stay_apart_in_a_long_file_that_is_sorted_by_them(client, server):
    counts = {"3.1": 100, "3.9": 100, "3.10": 140_000, "3.11": 100}
    rows = (f"{name},{n % 7}\n" for name, count in counts.items() for n in range(count))
    flags = ("--target", "y", "--task", "regress", "--trees", "off", "--anchors", "8")
    server.cli("fit", "m", "-", *flags, input="v,y\n" + "".join(rows))
    assert client.describe("m").columns[0].categories == 4


def test_a_category_named_na_reaches_the_model_from_any_client(client, server, tmp_path):
    path = tmp_path / "codes.csv"
    path.write_text("g,y\n" + "1,a\n2,a\nNA,b\n,a\n" * 10)
    assert gpserve.read(path).g[:4].tolist() == ["1", "2", "NA", ""]
    client.fit("m", path, "y", not_na="NA", categorical=["g"])
    assert client.predict("m", path).label[:4].tolist() == ["a", "a", "b", "a"]

    path.write_text("x,y\n" + "1,1\n2,2\n3,NA\n" * 10)
    server.cli("fit", "first", path, "--target", "y", "--task", "classify", "--not-na", "NA")
    server.cli("fit", "second", path, "--like", "first")
    assert [each.label for each in client.describe("second").classes] == ["1", "2", "NA"]
