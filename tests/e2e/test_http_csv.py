"""Files over HTTP: curl alone gives what the command line does."""

import gzip
import json
import subprocess

import pytest
from support.user import EXAMPLES, rows_of
from support.web import assert_refused
from support.workbooks import cell, row, workbook

CSV = {"Content-Type": "text/csv"}
WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def curl(site, address, body, *headers, kind="text/csv"):
    command = ["curl", "-sS", "--fail-with-body", "--noproxy", "*", "--data-binary", "@-"]
    for header in f"Content-Type: {kind}", *headers:
        command += ["-H", header]
    data = body if isinstance(body, bytes) else body.encode()
    result = subprocess.run(
        [*command, f"{site.web.address}/v1/{address}"], input=data, capture_output=True
    )
    assert result.returncode == 0, result.stdout
    return result.stdout.decode()


@pytest.mark.parametrize(
    ("file", "target", "method", "command", "asked"),
    [
        ("penguins.csv", "species", "PredictProba", "predict", {"band": 0.9, "keep": "island"}),
        ("mcycle.csv", "accel", "ConditionalDensity", "density", {"quantiles": "0.1,0.9"}),
        ("mcycle.csv", "accel", "ConditionalDensity", "density", {"grid": "1,2", "keep": "times"}),
        ("mcycle.csv", "accel", "Explain", "explain", {}),
    ],
)
def test_a_fit_and_its_answers(site, file, target, method, command, asked):
    text = (EXAMPLES / file).read_text()
    site.cli("fit", "typed", EXAMPLES / file, "--target", target, "--kernel", "se")
    curl(site, f"Fit?name=sent&target={target}&kernel=se", text)
    flags = (f"--{key}={value}" for key, value in asked.items())
    query = "".join(f"&{key}={value}" for key, value in asked.items())
    expected = site.cli(command, "typed", EXAMPLES / file, *flags).stdout
    assert curl(site, f"{method}?model=sent{query}", text) == expected
    scores = json.loads(curl(site, "Evaluate?model=sent", text))
    assert int(scores["rows"]) == len(text.splitlines()) - 1


def test_the_address_says_how_to_read_and_what_to_fit(site):
    rows = "".join(f"{n % 24};0{n % 3};{-200 if n == 5 else n % 7},5;é\n" for n in range(60))
    body = gzip.compress(f"Title\nthe hour;zip;y;note\n{rows}oops;01;1;é\n".encode("latin-1"))
    address = (
        "/v1/Fit?name=local&target=y&task=regress&periodic=the+hour%3D24&categorical=zip"
        "&ignore=note&encoding=latin1&na=-200.5&bad-rows=skip&updatable"
    )
    reply = site.web.send("POST", address, body, CSV)
    model = reply.json["model"]
    assert (model["rows"], model["droppedRows"], model["skippedRows"]) == (59, 1, 1)
    assert model["options"]["periodic"] == {"the hour": 24}
    assert "line 2 is the header" in reply.headers["Gpserve-Notes"]
    updated = curl(site, "Update?model=local", "the hour,zip,y\n1,01,3\n")
    assert json.loads(updated)["model"]["rows"] == 60


def test_a_column_may_turn_to_text_after_many_rows(site):
    answer = curl(site, "ReadTable?model=line", "x\n" + "1.25\n" * 150_000 + "$2\n")
    assert json.loads(answer)["table"]["columns"][0]["numbers"] == [1.25] * 150_000 + [2]


def test_accept_chooses_the_form_of_the_answer(site):
    expected = site.cli("density", "line", "x=1").stdout
    asked = json.dumps({"model": "line", "rows": [{"x": 1}]})
    assert (
        curl(site, "ConditionalDensity", asked, "Accept: text/csv", kind="application/json")
        == expected
    )
    book = workbook(row(cell("x")), row(cell(1)))
    assert curl(site, "ConditionalDensity?model=line", book, kind=WORKBOOK) == expected

    address = "ConditionalDensity?model=line&bad_rows=flag"
    answer = curl(site, address, "x,z\noops,1\n1,1\n1,2,3\n", "Accept: application/json")
    word, good, ragged = json.loads(answer)["rows"]
    assert "oops" in word["error"] and "3 cells" in ragged["error"]
    assert good["mean"] == float(rows_of(site.cli("density", "line", "x=1"))[0]["mean"])


@pytest.mark.parametrize(
    ("address", "body", "words"),
    [
        ("Fit?name=m", b"x,y\n1,2\n", "name the target"),
        ("Fit?name=m&target=y&kernal=se", b"x,y\n1,2\n", 'did you mean "kernel"'),
        ("Fit?name=m&target=y&seed=one", b"x,y\n1,2\n", '"one" is not a value of "seed"'),
        ("Fit?name=m&target=y&options=1", b"x,y\n1,2\n", "is not a value"),
        ("Fit?name=%FF&target=y", b"x,y\n1,2\n", "not UTF-8"),
        ("Fit?name=m&target=z", b"x,y\n1,2\n", 'no column "z"'),
        ("PredictProba?model=m", b"x,y\n1\n", "the body, line 2: it has 1 cell"),
        ("PredictProba?model=m", b"", "is empty"),
        ("PredictProba?model=m&keep=id", b"x\n1\n", 'no column "id"'),
        ("ConditionalDensity?model=line&y=1,2&keep=x", b"x\n1\n", "column of the file"),
        ("Evaluate?model=m&keep=x", b"x,y\n1,2\n", "this answer is JSON"),
        ("GetModel?model=m", b"x\n1\n", "takes no file"),
    ],
)
def test_a_fault_is_named(site, address, body, words):
    assert_refused(
        site.web.send("POST", f"/v1/{address}", body, CSV), 400, "INVALID_ARGUMENT", words
    )


def test_nothing_in_the_address_is_dropped(site):
    reply = site.web.send("POST", "/v1/PredictProba?band=0.9", {"model": "m", "rows": [{"x": 1}]})
    assert_refused(reply, 400, "INVALID_ARGUMENT", "put them all in the body")
    headers = CSV | {"Accept": "application/json"}
    reply = site.web.send("POST", "/v1/ConditionalDensity?model=line&keep=x", b"x\n1\n", headers)
    assert_refused(reply, 400, "INVALID_ARGUMENT", "this answer is JSON")


def test_kept_columns_come_in_the_order_given_and_in_the_stated_charset(site):
    address, kind = "ConditionalDensity?model=line&keep=id,x", 'text/csv; charset="Windows-1252"'
    header, line = curl(site, address, "x,id\n1,é\n".encode("cp1252"), kind=kind).splitlines()
    assert header.startswith("id,x,mean") and line.startswith("é,1,")


def test_an_answer_in_csv_notes_unseen_categories(site):
    curl(site, "Fit?name=shops&target=y", "shop,y\n" + "north,a\nsouth,b\n" * 10)
    command = ["curl", "-sSi", "--noproxy", "*", "-H", "Content-Type: text/csv", "--data-binary"]
    address = f"{site.web.address}/v1/PredictProba?model=shops"
    reply = subprocess.check_output([*command, "Title\nshop,z\nnrth,1\n", address], text=True)
    assert 'above it. column "shop": 1 row with a category that the model never saw' in reply


def test_a_fit_like_another_skips_ragged_rows_too(site):
    body = "x,y\n" + "1,a\n2,b\n" * 10 + "1,2,3\n"
    for address in "name=ragged&target=y&bad_rows=skip", "name=again&like=ragged":
        assert json.loads(curl(site, f"Fit?{address}", body))["model"]["skippedRows"] == 1
