"""The REST form of the Open Inference Protocol."""

import base64
import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import ROOT, table
from support.cases import ROWS, fit, predict
from support.programs import HTTP
from support.user import EXAMPLES
from support.web import Web, assert_refused

CACHE = os.environ.get("GPSERVE_CACHE", Path.home() / ".cache/gpserve")
TRITON = Path(CACHE) / "triton/bin/python"
X = {"name": "x", "datatype": "FP64", "shape": [3], "data": list(ROWS.columns[0].numbers)}


def column(name, datatype, cells):
    return {"name": name, "datatype": datatype, "shape": [len(cells)], "data": cells}


def encoded(content_type, cells):
    return column("kind", "BYTES", cells) | {"parameters": {"content_type": content_type}}


def infer(site, model, *inputs, **more):
    """The outputs by name, as arrays, after a check of the reply's form."""
    reply = site.web.ok(f"/v2/models/{model}/infer", {"inputs": inputs, "id": "é-1", **more})
    assert list(reply) == ["model_name", "model_version", "id", "outputs"]
    assert (reply["model_name"], reply["id"]) == (model.split("/")[0], "é-1")
    for output in reply["outputs"]:
        kinds = {"BYTES": str, "FP64": int | float}[output["datatype"]]
        assert all(isinstance(value, kinds) for value in output["data"])
    return {each["name"]: np.reshape(each["data"], each["shape"]) for each in reply["outputs"]}


@pytest.fixture(scope="module")
def mixed(site):
    """The model "mixed", of a number, a category and an identifier, with a mass at 0."""
    random = np.random.default_rng(0)
    x, kind = random.normal(size=80), random.choice(["a", "b"], 80)
    y = np.maximum(0, x + 2 * (kind == "a") + random.normal(0, 0.2, 80))
    rows = table(x=x, kind=kind.tolist(), key=range(80), y=y)
    fit(site.api, "mixed", rows, options={"ignore": ["key"], "anchors": 16})


def test_health_and_the_servers_metadata(site):
    assert site.web.ok("/v2/health/live") == {"live": True}
    assert site.web.ok("/v2/health/ready")["ready"] is True
    assert site.web.ok("/v2/") == site.web.ok("/v2")
    metadata = site.web.ok("/v2")
    assert (metadata["name"], metadata["extensions"]) == ("gpserve", [])
    assert metadata["version"] in site.cli("--version").stdout


def test_a_version_is_a_number_or_an_alias(site):
    fit(site.api, "two"), fit(site.api, "two")
    site.api.SetAlias(model="two@1", alias="prod")
    for path, version in [
        ("two", "2"),
        ("two/versions/1", "1"),
        ("two/versions/prod", "1"),
        ("two%40prod", "1"),
    ]:
        assert site.web.ok(f"/v2/models/{path}/ready") == {"name": "two", "ready": True}
        assert site.web.ok(f"/v2/models/{path}")["versions"] == ["1", "2"]
        assert site.web.ok(f"/v2/models/{path}/infer", {"inputs": [X]})["model_version"] == version
    assert_refused(
        site.web.send("GET", "/v2/models/two/versions/3/ready"), 404, "VERSION_NOT_FOUND"
    )
    assert_refused(site.web.send("GET", "/v2/models/.."), 400, "INVALID_NAME")


@pytest.mark.parametrize(
    ("model", "inputs"), [("m", ["x"]), ("line", ["x"]), ("mixed", ["x", "kind"])]
)
@pytest.mark.usefixtures("mixed")
def test_the_metadata_is_enough_to_infer_and_foretells_the_outputs(site, model, inputs):
    metadata = site.web.ok(f"/v2/models/{model}")
    assert (metadata["name"], metadata["platform"]) == (model, "gpserve")
    assert [each["name"] for each in metadata["inputs"]] == inputs
    data = {"FP64": [0.5] * 5, "BYTES": ["a"] * 5}
    sent = [each | {"shape": [5], "data": data[each["datatype"]]} for each in metadata["inputs"]]
    outputs = site.web.ok(f"/v2/models/{model}/infer", {"inputs": sent})["outputs"]
    assert [
        each | {"shape": [5 if size == -1 else size for size in each["shape"]]}
        for each in metadata["outputs"]
    ] == [{key: each[key] for key in ["name", "datatype", "shape"]} for each in outputs]


def test_classes_are_those_of_grpc(site):
    expected, outputs = predict(site.api), infer(site, "m", X)
    assert outputs["label"].tolist() == expected.label
    assert outputs["classes"].tolist() == [each.label for each in expected.classes]
    assert outputs["probability"].T.tolist() == [each.probability for each in expected.classes]
    asked = {"parameters": {"threshold": 0, "band": 0.9, "content_type": "pd"}}
    outputs = infer(site, "m", X, outputs=[{"name": "low"}, {"name": "label"}], **asked)
    assert list(outputs) == ["low", "label"]
    assert outputs["label"].tolist() == ["plus"] * 3


@pytest.mark.parametrize("levels", ["0.1, 0.8", [0.1, 0.8]])
def test_a_density_is_that_of_grpc(site, levels):
    asked = {"quantiles": [0.1, 0.8], "samples": 4, "seed": 3}
    expected = site.api.ConditionalDensity(model="line", table=ROWS, moments=True, **asked)
    outputs = infer(site, "line", X, parameters=asked | {"quantiles": levels})
    assert outputs["mean"].tolist() == expected.mean
    assert outputs["levels"].tolist() == [0.1, 0.8]
    assert outputs["quantiles"].T.tolist() == [each.value for each in expected.quantiles]
    assert outputs["samples"].tolist() == [each.values for each in expected.samples]


@pytest.mark.parametrize("data", [[1, "a", 0, None, "b", 0], [[1, "a", 0], [None, "b", 0]]])
@pytest.mark.usefixtures("mixed")
def test_one_matrix_holds_the_training_tables_columns(site, data):
    rows = table(x=[1, np.nan], kind=["a", "b"])
    matrix = {"name": "input-0", "datatype": "BYTES", "shape": [2, 3], "data": data}
    expected = site.api.ConditionalDensity(model="mixed", table=rows)
    assert infer(site, "mixed", matrix)["mean"].tolist() == expected.mean


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({}, '"inputs"'),
        ({"inputs": [{"name": "x"}]}, "an input must be"),
        ({"inputs": [X | {"datatype": "FLOAT"}]}, "not a datatype"),
        ({"inputs": [X | {"shape": [4]}]}, "4 cells"),
        ({"inputs": [X | {"shape": [-1]}]}, "its shape must be"),
        ({"inputs": [X | {"shape": [2**63, 2]}]}, "its shape must be"),
        ({"inputs": [X | {"shape": [1, 3]}]}, "one input for each column"),
        ({"inputs": [X | {"data": [[1, 2], [3]]}]}, "nesting"),
        ({"inputs": [X | {"data": [1, 2, "3"]}]}, "BYTES"),
        ({"inputs": [X | {"name": "z"}]}, '"x"'),
        ({"inputs": [X], "outputs": [{"name": "mean"}]}, "probability"),
        ({"inputs": [X], "parameters": {"band": 2}}, "band"),
        ({"inputs": [X], "id": 7}, '"id"'),
        ({"inputs": [X | {"shape": [3, 0]}]}, "one input for each column"),
        ({"inputs": [X | {"parameters": {"content_type": "pickle"}}]}, "content_type"),
        ({"inputs": [X | {"parameters": {"binary_data_size": 24}}]}, "end too soon"),
        ({"inputs": [encoded("base64", ["?"])]}, "base64"),
        ({"inputs": [encoded("base64", ["/w=="])]}, "UTF-8"),
        ({"inputs": [encoded("pd_json", [" [1]"])]}, "one JSON value"),
        ({"inputs": [encoded("pd_json", ["a"])]}, "one JSON value"),
    ],
)
def test_a_bad_request_is_explained(site, body, said):
    reply = site.web.send("POST", "/v2/models/m/infer", body)
    assert reply.status == 400
    assert said in reply.json["error"]


@pytest.mark.usefixtures("mixed")
def test_every_encoding_of_the_same_cells_gets_the_same_answer(site):
    x = column("x", "FP64", [1, np.nan])
    matrix = {"name": "all", "datatype": "BYTES", "shape": [2, 2], "data": [1, "a", None, "b"]}
    expected = site.api.ConditionalDensity(
        model="mixed", table=table(x=[1, np.nan], kind=["a", "b"])
    )
    for inputs in [
        [matrix],
        [x, encoded("str", ["a", "b"])],
        [x, encoded("base64", [base64.b64encode(each).decode() for each in [b"a", b"b"]])],
        [encoded("pd_json", ["1", "NaN"]) | {"name": "x"}, encoded("pd_json", ['"a"', '"b"'])],
    ]:
        assert infer(site, "mixed", *inputs)["mean"].tolist() == expected.mean


@pytest.mark.usefixtures("mixed")
def test_the_reply_tells_of_unseen_categories(site):
    inputs = [X, column("kind", "BYTES", ["a", "NaNa", 'say "NaN"'])]
    reply = site.web.ok("/v2/models/mixed/infer", {"inputs": inputs})
    assert reply["parameters"] == {"unseenCategories.kind": 2}


@pytest.mark.parametrize("cells", [["False", "True"], ["no", "yes"], [0, 1]])
def test_flags_are_read_however_they_were_written(site, cells):
    fit(site.api, "flags", table(on=cells * 20, y=["off", "on"] * 20))
    for datatype, data in [("BOOL", [False, True]), ("BOOL", [0, 1]), ("FP32", [0.0, 1.0])]:
        assert infer(site, "flags", column("on", datatype, data))["label"].tolist() == ["off", "on"]


@pytest.mark.parametrize(("model", "name"), [("m", "probability_plus"), ("line", "quantiles_0.5")])
def test_a_frame_has_one_value_in_each_output_for_each_row(site, model, name):
    asked = {"inputs": [X], "parameters": {"content_type": "pd"}}
    reply = site.web.ok(f"/v2/models/{model}/infer", asked)
    assert reply["parameters"] == {"content_type": "pd"}
    assert all(each["shape"] == [len(each["data"])] == [3] for each in reply["outputs"])
    data = {each["name"]: each["data"] for each in reply["outputs"]}
    assert data[name] == infer(site, model, X)[name.split("_")[0]][:, 1].tolist()


def test_an_empty_batch_has_the_usual_outputs(site):
    outputs = infer(site, "m", column("x", "FP64", []))
    assert list(outputs) == list(infer(site, "m", X))
    assert outputs["probability"].shape == (0, 2)


@pytest.mark.parametrize(
    ("datatype", "size", "binary", "more", "said"),
    [
        ("FP64", 7, bytes(7), 0, "end too soon"),
        ("FP64", 8, bytes(9), 0, "more binary data"),
        ("FP64", 16, bytes(16), 0, "1 cells"),
        ("FP64", -8, bytes(8), 0, "need a size"),
        ("FP64", 8, bytes(8), 9, "Inference-Header-Content-Length"),
        ("BYTES", 5, struct.pack("<Ic", 2**32 - 1, b"a"), 0, "end too soon"),
    ],
)
def test_bad_binary_data_are_explained(site, datatype, size, binary, more, said):
    tensor = {"name": "x", "datatype": datatype, "shape": [1]}
    head = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": size}}]}).encode()
    headers = {"Inference-Header-Content-Length": len(head) + more}
    reply = site.web.send("POST", "/v2/models/m/infer", head + binary, headers)
    assert_refused(reply, 400, "INVALID_ARGUMENT", said)


@pytest.mark.skipif(not TRITON.exists(), reason="run deploy/install triton")
@pytest.mark.parametrize("form", ["binary", "json"])
def test_tritons_own_client(start_server, form):
    server = start_server(*HTTP)
    server.cli("fit", "penguins", EXAMPLES / "penguins.csv", "--target", "species")
    server.cli("fit", "crash", EXAMPLES / "mcycle.csv", "--target", "accel")
    calls = Path(__file__).with_name("triton_calls.py")
    subprocess.run([TRITON, calls, server.serving["http"], form], cwd=ROOT, check=True, timeout=300)


def test_the_kserve_runtimes_settings_serve_its_probes_and_its_callers(start_server, tmp_path):
    runtime = yaml.safe_load((ROOT / "deploy/kserve/serving-runtime.yaml").read_text())
    (container,) = runtime["spec"]["containers"]
    env = {each["name"]: each["value"] for each in container["env"]}
    assert env["GPSERVE_HTTP_LISTEN"] == f"0.0.0.0:{container['ports'][0]['containerPort']}"
    (tokens := tmp_path / "tokens").write_text("predict secret\n")
    fit(start_server().api)
    here = {"GPSERVE_HTTP_LISTEN": "127.0.0.1:0", "GPSERVE_TOKEN_FILE": str(tokens)}
    server = start_server(env=env | here)
    for probe in ["readinessProbe", "livenessProbe"]:
        assert Web(server).ok(container[probe]["httpGet"]["path"])["live"]
    host = {"Host": "gpserve-predictor.default.example.com"}
    reply = Web(server, "secret").send("POST", "/v2/models/m/infer", {"inputs": [X]}, host)
    assert reply.json["outputs"][0]["data"] == ["minus", "plus", "plus"]


def test_readiness_alone_can_be_opened_to_callers_without_a_token(start_server, tmp_path):
    (tokens := tmp_path / "tokens").write_text("write secret\n")
    server = start_server(*HTTP, "--token-file", tokens, "--open-readiness")
    fit(server.connect("secret"), "salaries")
    web = Web(server)
    assert web.ok("/v2/models/salaries/ready")["ready"]
    absent = web.send("GET", "/v2/models/salary/ready")
    assert_refused(absent, 404, "MODEL_NOT_FOUND")
    assert "salaries" not in str(absent.json)
    assert web.send("GET", "/v2/models/salaries").status == 401
