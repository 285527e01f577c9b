"""The service config and the channel options of docs/deployment.md, in a plain gRPC client."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from support import ROOT, Api, pb, table
from support.programs import CHANNEL_OPTIONS

CONFIG = (ROOT / "deploy/service-config.json").read_text()


def test_every_method_is_retried_but_those_that_twice_would_change():
    methods = pb.FitRequest.DESCRIPTOR.file.services_by_name["GpService"].methods_by_name
    retried = {name["method"] for name in json.loads(CONFIG)["methodConfig"][0]["name"]}
    assert retried ^ set(methods) == {"ImportModel", "DeleteModel", "SetAlias", "Monitor"}


@pytest.mark.parametrize("code", ["UNAVAILABLE", "RESOURCE_EXHAUSTED"])
def test_a_large_request_is_retried(code):
    manual = (ROOT / "docs/deployment.md").read_text()
    stated = re.findall(r"^\| `(grpc\.[\w.]+)`[^|]*\| (-?\d+)", manual, re.MULTILINE)
    options = [(name, int(value)) for name, value in stated] + [("grpc.service_config", CONFIG)]
    sizes = []

    def predict(request, context):
        sizes.append(len(request))
        if len(sizes) == 1:
            context.abort(grpc.StatusCode[code], "not now")
        return b""

    methods = {"PredictProba": grpc.unary_unary_rpc_method_handler(predict)}
    handler = grpc.method_handlers_generic_handler("gpserve.v1.GpService", methods)
    server = grpc.server(ThreadPoolExecutor(1), handlers=[handler])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        with grpc.insecure_channel(address, [*CHANNEL_OPTIONS, *options]) as channel:
            Api(channel).PredictProba(model="m", table=table(x=range(300_000)))
    finally:
        server.stop(0).wait()
    assert len(sizes) == 2 and sizes[0] > 2 << 20
