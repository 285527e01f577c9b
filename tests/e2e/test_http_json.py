"""The API as JSON: the standard mapping, rows, errors, and the OpenAPI description."""

import base64
import json
import math
import re
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from google.protobuf.json_format import MessageToDict, ParseDict
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, pb, table
from support.cases import ROWS, export, fit, line, predict, signs
from support.web import as_rows, assert_refused

METHODS = pb.FitRequest.DESCRIPTOR.file.services_by_name["GpService"].methods
LINE, SIGNS = MessageToDict(line(9)), MessageToDict(signs())
READS = {
    "PredictProba": {"model": "m", "table": SIGNS, "band": 0.9, "threshold": 0.3},
    "ConditionalDensity": {"model": "line", "table": LINE, "gridPoints": 4, "samples": 2},
    "Evaluate": {"model": "m", "table": SIGNS, "options": {"positive": "minus"}},
    "EvaluateStream": {"model": "line", "chunk": LINE},
    "Compare": {"first": "m", "second": "m@1", "chunk": SIGNS},
    "Explain": {"model": "line", "table": LINE, "quantile": 0.2},
    "Drift": {"model": "m", "chunk": SIGNS},
    "Report": {"model": "m", "chunk": SIGNS},
    "ReadTable": {"model": "line", "table": LINE},
    "Suggest": {"model": "line", "candidates": LINE, "goal": "GOAL_MAXIMIZE", "seed": "7"},
    "GetModel": {"model": "line"},
    "ListModels": {"pageSize": 1},
    "ListVersions": {"name": "m"},
}
quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def openapi(site):
    return site.web.ok("/openapi.json")


def assert_described(openapi, name, value):
    jsonschema.Draft4Validator(openapi | {"$ref": f"#/components/schemas/{name}"}).validate(value)


@pytest.mark.parametrize("name", READS)
def test_a_read_gives_what_grpc_gives_and_what_openapi_says(site, openapi, name):
    request = ParseDict(READS[name], getattr(pb, f"{name}Request")())
    streams = "chunk" in READS[name]
    expected = getattr(site.api, name)(iter([request]) if streams else request)
    reply = site.web.call(name, **READS[name])
    assert ParseDict(reply, type(expected)()) == expected
    assert_described(openapi, f"{name}Request", READS[name])
    assert_described(openapi, f"{name}Response", reply)


def test_openapi_is_valid_and_has_every_method_with_its_comments(site, openapi):
    standard = Path("/usr/share/openapi-specification/schemas/v3.0/schema.json")
    jsonschema.Draft4Validator(json.loads(standard.read_text())).validate(openapi)
    served = {each.name for each in METHODS} - {"ExportModel", "ReadFile"}
    assert set(openapi["paths"]) == {f"/v1/{name}" for name in served}
    schemas = openapi["components"]["schemas"]
    assert set(re.findall(r"schemas/(\w+)", json.dumps(openapi))) == set(schemas)
    assert schemas["FitRequest"]["properties"]["target"]["description"].startswith("The column to")
    asked = {"model": "m", "rows": [{"x": None}]}
    assert_described(openapi, "PredictProbaRequest", asked)
    assert_described(openapi, "PredictProbaResponse", site.web.call("PredictProba", **asked))
    assert_described(openapi, "Error", site.web.send("POST", "/v1/Fit", {}).json)
    with pytest.raises(jsonschema.ValidationError):
        assert_described(openapi, "FitRequest", {"options": {"task": "GUESS"}})


def test_openapi_has_the_numbers_that_are_text_and_pending_rows(site, openapi):
    rows = {"columns": [{"name": "x", "numbers": [1, "NaN"]}]}
    reply = site.web.call("ReadTable", model="line", table=rows)
    assert reply["table"]["columns"] == rows["columns"]
    assert_described(openapi, "ReadTableResponse", reply)
    with pytest.raises(jsonschema.ValidationError):
        assert_described(openapi, "Column", {"numbers": ["many"]})
    asked = READS["Suggest"] | {"pending": [{"x": 1}]}
    assert site.web.call("Suggest", **asked)
    assert_described(openapi, "SuggestRequest", asked)


@pytest.mark.parametrize("rows", [None, []])
def test_no_rows_beside_a_table_change_nothing(site, rows):
    asked = READS["PredictProba"]
    assert site.web.call("PredictProba", rows=rows, **asked) == site.web.call(
        "PredictProba", **asked
    )


def test_an_empty_batch_has_an_empty_answer(site):
    web = site.web
    rows = [{"x": k % 7, "years": 1 + k % 3, "y": k % 5} for k in range(30)]
    web.call("Fit", name="exposed", target="y", rows=rows, options={"exposure": "years"})
    web.call("Fit", name="bare", target="y", rows=[{"y": k**0.5} for k in range(30)])
    assert web.call("PredictProba", model="m", rows=[])["rows"] == []
    assert web.call("Explain", model="line", rows=[])["rows"] == []
    for model in ["exposed", "bare"]:
        assert web.call("ConditionalDensity", model=model, rows=[], moments=True)["rows"] == []
        web.call("DeleteModel", model=model)
    reply = web.send("POST", "/v1/Fit", {"name": "none", "target": "y", "rows": []})
    assert_refused(reply, 400, "INVALID_ARGUMENT", "no rows")


def test_the_tools_of_a_forecaster_take_rows(site, openapi):
    rows = [{"x": step, "y": step % 3 + step / 7} for step in range(30)]
    backtest = site.web.call("Backtest", target="y", options={"time": "x"}, origins=2, rows=rows)
    assert [part["origin"] for part in backtest["result"]["origins"]] == ["17", "23"]
    assert_described(openapi, "BacktestResponse", backtest)
    site.web.call("Fit", name="tools", target="y", table=LINE)
    assert site.web.call("Monitor", model="tools", rows=rows)["recent"]["rows"] == "30"
    assert site.web.call("Calibrate", model="tools", rows=rows)["model"]["calibration"]["changed"]
    site.web.call("DeleteModel", model="tools")


def test_a_models_whole_life(site):
    web, rows = site.web, as_rows(signs())
    assert web.call("Fit", name="life", target="y", rows=rows)["model"]["version"] == 1
    assert predict(site.api, "life").classes == predict(site.api).classes
    streamed = web.call("FitStream", fit={"name": "life", "target": "y"}, rows=rows)
    assert streamed["model"]["version"] == 2
    data = base64.b64encode(export(site.api, "line")).decode()
    assert web.call("ImportModel", name="life", data=data)["model"]["rows"] == 60
    assert web.call("SetAlias", model="life@2", alias="prod")["model"]["version"] == 2
    assert web.call("DeleteModel", model="life@3") == {"versions": [3]}
    assert web.call("Evaluate", model="life@prod", rows=rows)["scores"]["accuracy"] == 1


def test_the_server_reads_money_and_dates_in_a_fit_and_its_update(site):
    rows = [
        {"day": f"{day}/03/2024", "rate": day % 5 or "n.v.t.", "y": f"${day % 5 + day},200"}
        for day in range(1, 29)
    ]
    notation = {"notation": {"na": ["n.v.t."], "dateFormat": "dmy"}}
    asked = {"name": "cells", "target": "y", "options": {"updatable": True, "anchors": 8}}
    site.web.call("Fit", rows=rows[:20], table=notation, **asked)
    model = site.web.call("Update", model="cells", rows=rows[20:])["model"]
    assert (model["version"], model["rows"], model["targetFormat"]) == (2, 28, "CELL_FORMAT_MONEY")
    day, rate = model["columns"]
    assert (day["format"], rate["missing"]) == ("CELL_FORMAT_DATE", 5)
    assert site.web.ok("/v2/models/cells")["inputs"][0]["datatype"] == "BYTES"
    reply = site.web.call("ConditionalDensity", model="cells", rows=rows[:1], yFromTable=True)
    assert reply["rows"][0]["y"] == 2200


def test_rows_of_classes(site):
    expected = site.api.PredictProba(model="m", table=table(x=[-1, math.nan, math.nan]), band=0.5)
    reply = site.web.call("PredictProba", model="m", band=0.5, rows=[{"x": -1}, {"x": None}, {}])
    assert reply["model"] == {"name": "m", "version": 1}
    assert reply["rows"] == [
        {
            "label": expected.label[row],
            "probability": {each.label: each.probability[row] for each in expected.classes},
            "logProbability": {each.label: each.log_probability[row] for each in expected.classes},
            "low": {each.label: each.low[row] for each in expected.classes},
            "high": {each.label: each.high[row] for each in expected.classes},
            "novelty": expected.novelty[row],
        }
        for row in range(3)
    ]


def numbers_in(value):
    if isinstance(value, dict | list):
        inside = value.values() if isinstance(value, dict) else value
        return [number for each in inside for number in numbers_in(each)]
    return [] if isinstance(value, str) else [value]


def test_rows_of_a_density_lose_nothing(site):
    fit(site.api, "regression", line(), options={"task": "TASK_REGRESS"})
    asked = {"model": "regression", "moments": True, "quantiles": [0.1, 0.5], "y": [0, 1, 2]}
    asked |= {"grid_points": 4, "samples": 2, "novelty": True, "anomaly": True, "band": 0.9}
    asked |= {"latent": True, "function_draws": 2}
    expected = site.api.ConditionalDensity(table=ROWS, **asked)
    rows = site.web.call("ConditionalDensity", rows=as_rows(ROWS), **asked)["rows"]
    columns = MessageToDict(expected)
    del columns["model"], columns["quantiles"][0]["level"], columns["quantiles"][1]["level"]
    assert sorted(numbers_in(rows)) == sorted(numbers_in(columns))
    assert rows[2]["quantiles"]["0.1"] == expected.quantiles[0].value[2]
    assert rows[2]["curveCdf"] == expected.curves[2].cdf
    assert rows[2]["logDensity"] == expected.at_y.log_density[2]
    assert rows[2]["functionDraws"] == [draw.values[2] for draw in expected.function_draws]
    asked = {"model": "line", "rows": [{"x": 0}], "y": ["NaN"]}
    assert site.web.call("ConditionalDensity", **asked)["rows"][0]["density"] is None


def test_rows_of_explanations_and_of_every_other_table(site):
    (row,) = site.web.call("Explain", model="line", rows=[{"x": 1.5}])["rows"]
    assert row["base"] + row["effects"]["x"] == pytest.approx(row["answer"])
    asked = {"model": "line", "count": 2}
    expected = site.api.Suggest(candidates=line(9), pending=table(x=[2]), **asked)
    reply = site.web.call("Suggest", rows=as_rows(line(9)), pending=[{"x": 2}], **asked)
    assert ParseDict(reply, pb.SuggestResponse()) == expected
    fit(site.api, "plain", table(y=np.random.default_rng(0).normal(size=30)))
    assert len(site.web.call("ConditionalDensity", model="plain", rows=[{}, {}])["rows"]) == 2


def test_cells_that_are_not_all_numbers_travel_as_text(site):
    labels = [100000, 2.5, 'é"\n\\😀', True, 2**53 + 1, 10**30 + 1]
    rows = [{"y": label, "kind": "abcdef"[at]} for at, label in enumerate(labels)] * 6
    rows = [row | {"x": math.sin(at)} for at, row in enumerate(rows)]
    site.web.call("Fit", name="mixed", target="y", rows=[{"y": None}, *rows])
    reply = site.web.call("PredictProba", model="mixed", rows=[{"kind": "new", "x": 0}])
    texts = ["100000", "2.5", 'é"\n\\😀', "true", str(2**53 + 1), str(10**30 + 1)]
    assert set(reply["rows"][0]["probability"]) == set(texts)
    assert reply["unseenCategories"] == {"kind": 1}


number = st.floats(-1e6, 1e6) | st.integers(-(10**6), 10**6)
cells = st.fixed_dictionaries(
    {}, optional={"x": st.none() | number | number.map(repr), "note": st.text(max_size=3)}
)


@quick
@given(st.lists(st.tuples(cells, st.booleans()), max_size=6))
def test_rows_in_any_order_and_mix_mean_what_columns_do(site, drawn):
    rows = [dict(sorted(row.items(), reverse=backwards)) for row, backwards in drawn] + [{"x": 0}]
    x = [math.nan if row.get("x") is None else float(row["x"]) for row in rows]
    expected = site.api.PredictProba(model="m", table=table(x=x)).classes[1].probability
    reply = site.web.call("PredictProba", rows=rows, model="m")
    assert [row["probability"]["plus"] for row in reply["rows"]] == expected


words = "model rows table columns name numbers text x band inputs shape data datatype outputs"
words = st.sampled_from([*words.split(), "m", "FP64", "parameters", "id", "options", "y", ""])
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.floats(allow_nan=False) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
)
SOUND = {
    "/v1/ConditionalDensity": {"model": "line", "rows": [{"x": 1}], "quantiles": [0.5]},
    "/v1/Evaluate": {"model": "m", "table": MessageToDict(signs(2)), "options": {"by": "y"}},
    "/v2/models/line/infer": {
        "id": "a",
        "inputs": [{"name": "x", "datatype": "FP64", "shape": [1, 1], "data": [[1]]}],
        "outputs": [{"name": "mean"}],
        "parameters": {"quantiles": "0.5", "samples": 1},
    },
}


def spoil(value, data):
    if not isinstance(value, dict | list) or data.draw(st.integers(0, 4)) == 4:
        return data.draw(anything)
    at = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[at] = spoil(value[at], data)
    return copy


@pytest.mark.parametrize("path", SOUND)
@quick
@given(data=st.data())
def test_no_json_is_the_servers_fault(site, path, data):
    reply = site.web.send("POST", path, spoil(SOUND[path], data))
    assert reply.status in (200, 400, 404, 413), reply.json


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b'{"model": "m"', "not valid JSON"),
        (b'{"model": "m"} {}', "not valid JSON"),
        (b'{"model": "m"}\0 {}', "zero byte"),
        (b'{"model": "\xff"}', "UTF-8"),
        (b'{"rows": [{"x": NaN}]}', "null, not NaN"),
        (b'{"rows": [{"x": 1e999}]}', "not valid JSON"),
        (b'{"model": "m", "model": "n"}', "twice"),
        ([{"x": 1}], "must be a JSON object"),
        ({"modle": "m"}, 'did you mean "model"'),
        ({"model": "m", "band": "wide"}, "wide"),
        ({"model": ["m", ["n"]]}, "cannot hold a list"),
        ({"model": "m", "table": {"colums": []}}, "colums"),
        ({"model": "m", "rows": {"x": [1]}}, "list of objects"),
        ({"model": "m", "rows": [{"x": 1}, [2]]}, "row 2 must be an object"),
        ({"model": "m", "rows": [{"x": 1}], "table": SIGNS}, "not both"),
        ({"table": {"columns": [{"name": "x", "numbers": [1, None]}]}}, "cannot hold null"),
        ({"table": {"columns": [{"name": "x", "numbers": [[1, 2]]}]}}, "cannot hold a list"),
    ],
)
def test_a_bad_body_is_explained(site, body, said):
    assert_refused(site.web.send("POST", "/v1/PredictProba", body), 400, "INVALID_ARGUMENT", said)


@pytest.mark.parametrize("level", [None, True, "half", [0.5], {}])
def test_a_list_of_numbers_holds_nothing_else(site, level):
    asked = {"model": "line", "rows": [{"x": 1}], "quantiles": [0.1, level]}
    reply = site.web.send("POST", "/v1/ConditionalDensity", asked)
    assert_refused(reply, 400, "INVALID_ARGUMENT", '"quantiles"')


@pytest.mark.parametrize("count", [-1, 1.5, 2**32 + 1, "4294967297", "two", True])
def test_a_count_is_never_bent_into_range(site, count):
    asked = {"model": "line", "rows": [{"x": 1}], "samples": count}
    assert_refused(site.web.send("POST", "/v1/ConditionalDensity", asked), 400, "INVALID_ARGUMENT")


@pytest.mark.parametrize("cell", [b'"tall"', b"[1]", b"{}", b'1, "x": 2'])
def test_a_bad_cell_is_located(site, cell):
    body = b'{"model": "m", "rows": [{"x": 1}, {"x": %s}]}' % cell
    reply = site.web.send("POST", "/v1/PredictProba", body)
    assert_refused(reply, 400, "INVALID_CELL")
    assert (reply.json["column"], reply.json["row"]) == ("x", 2)


def test_a_wrong_name_path_or_verb(site):
    send = site.web.send
    assert_refused(send("POST", "/v1/GetModel", {"model": "linee"}), 404, "MODEL_NOT_FOUND", "mean")
    for path in ["/", "/v1/Guess", "/v1/ExportModel", "/v1/Fit/x", "/v2/x", "/v2/models/m/x"]:
        assert_refused(send("POST", path, {}), 404, "NOT_FOUND", "/openapi.json")
    reply = send("GET", "/v1/DeleteModel?model=m")
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")


def test_the_manuals_commands_work(site):
    manual = (ROOT / "docs/http.md").read_text()
    commands = re.findall(r"^curl (?:.*\n +)*.*", manual, re.MULTILINE)
    assert len(commands) >= 4
    for command in commands:
        local = command.replace("localhost:8080", site.web.address)
        local = local.replace("curl", "curl --fail-with-body --noproxy '*'")
        reply = subprocess.check_output(["sh", "-c", local], timeout=60, cwd=ROOT)
        in_csv = "text/csv" in command and "/Fit" not in command
        assert reply.startswith(b"times,mean,") if in_csv else json.loads(reply)


def test_a_number_among_text_is_never_taken_for_thousands(site):
    amounts = [{"k": f"{k},5", "y": k + k % 3} for k in range(40)]
    site.web.ok("/v1/Fit", {"name": "commas", "target": "y", "rows": amounts})
    mixed = {"model": "commas", "rows": [{"k": 1.234}, {"k": "2,5"}]}
    assert site.web.ok("/v1/ReadTable", mixed)["table"]["columns"][0]["numbers"] == [1.234, 2.5]

    codes = [{"k": k, "y": k == "big"} for k in ["1.234", "big", "small"] * 9]
    site.web.ok("/v1/Fit", {"name": "codes", "target": "y", "rows": codes})
    asked = {"model": "codes", "rows": [{"k": 1.234}, {"k": "big"}]}
    assert "unseenCategories" not in site.web.ok("/v1/PredictProba", asked)


def test_a_number_among_labels_stays_as_it_was_written(site):
    rows = [{"k": label, "y": label} for label in [1.234, "big", "2.3450"] * 9]
    site.web.ok("/v1/Fit", {"name": "labels", "target": "y", "rows": rows})
    info = site.api.GetModel(model="labels").model
    assert [each.label for each in info.classes] == ["1.234", "2.3450", "big"]
    assert set(info.columns[0].common) == {"1.234", "2.3450", "big"}
    scored = site.web.call("Evaluate", model="labels", rows=rows, options={"by": "k"})
    assert {each["value"] for each in scored["segments"]} == {"1.234", "2.3450", "big"}
