"""A token that may only predict reads no cell of fewer than five training rows."""

import json
import re

import numpy as np
import pytest
from support import table
from support.cases import fit
from support.programs import HTTP
from support.web import Web, as_rows

CALLS = {
    "GetModel": {"model": "m"},
    "ListVersions": {"name": "m"},
    "ListModels": {},
    "Report": {"model": "m"},
}


def staff():
    random = np.random.default_rng(0)
    age = random.uniform(20, 60, 61)
    pay = 1000 * age + random.normal(0, 500, 61)
    pay[7] = 987_654
    debt = np.r_[[7_654_321] * 2, random.uniform(0, 100, 59)]
    email = [f"person{index // 2}@example.com" for index in range(60)] + ["Person0@example.com"]
    team = ["red", "blue"] * 30 + ["board"]
    return table(age=age, debt=debt, email=email, team=team, y=pay)


def cells_in(replies, rows):
    text = json.dumps(replies).lower()
    numbers = {float(each) for each in re.findall(r"\d+(?:\.\d+)?(?:e\+\d+)?", text)}
    cells = {cell for row in as_rows(rows) for cell in row.values()}
    return {cell for cell in cells if (cell in text if isinstance(cell, str) else cell in numbers)}


@pytest.mark.parametrize("task", ["TASK_REGRESS", "TASK_DENSITY"])
def test_a_reader_sees_only_common_cells(start_server, tmp_path, task):
    (tokens := tmp_path / "tokens").write_text("write writer\npredict reader\n")
    server = start_server(*HTTP, "--token-file", tokens)
    rows = staff()
    exact = fit(server.connect("writer"), rows=rows, options={"task": task})

    def seen_by(token):
        web = Web(server, token)
        return cells_in([web.call(method, **fields) for method, fields in CALLS.items()], rows)

    assert {"person0@example.com", exact.columns[0].maximum} <= seen_by("writer")
    assert task != "TASK_REGRESS" or {987_654, 7_654_321} <= seen_by("writer")
    assert seen_by("reader") == {"red", "blue"}
    age = server.connect("reader").GetModel(model="m").model.columns[0]
    assert (age.minimum, age.maximum) == (20, 60)
    assert age.median == pytest.approx(exact.columns[0].median, abs=1)


def test_the_description_of_each_of_several_targets_is_redacted_too(start_server, tmp_path):
    (tokens := tmp_path / "tokens").write_text("write writer\npredict reader\n")
    server = start_server(*HTTP, "--token-file", tokens)
    rows, options = staff(), {"task": "TASK_REGRESS"}
    server.connect("writer").Fit(name="m", table=rows, targets=["age", "y"], options=options)
    calls = {method: fields for method, fields in CALLS.items() if method != "Report"}
    replies = [Web(server, "reader").call(method, **fields) for method, fields in calls.items()]
    assert len(replies[0]["model"]["targets"]) == 2
    assert cells_in(replies, rows) == {"red", "blue"}
