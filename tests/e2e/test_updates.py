"""An update never loses the rows of another."""

import random
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from support import error_info, pb, table
from support.cases import fit, refused


def rows(count, seed):
    generator = random.Random(seed)
    x = [generator.random() for _ in range(count)]
    return table(x=x, y=[value + generator.gauss(0, 0.1) for value in x])


def test_of_updates_at_once_each_adds_its_rows_or_is_refused(start_server):
    replicas = [start_server(), start_server()]
    replicas[0].api.Fit(name="m", target="y", table=rows(1000, 0), options={"updatable": True})

    def update(seed):
        try:
            list(
                replicas[seed % 2].api.Update(
                    iter([pb.UpdateRequest(model="m", chunk=rows(10, seed))])
                )
            )
        except grpc.RpcError as error:
            assert error_info(error).reason == "MODEL_CHANGED"
            return 0
        return 10

    with ThreadPoolExecutor(4) as pool:
        added = sum(pool.map(update, range(1, 5)))
    assert added > 0
    assert replicas[0].api.ListVersions(name="m").versions[-1].rows == 1000 + added


def add_ten(api, model, **fields):
    parts = [pb.UpdateRequest(model=model, chunk=rows(10, 1), **fields)]
    return list(api.Update(iter(parts)))[-1].model


def calibrate(api, model, **fields):
    return api.Calibrate(
        iter([pb.CalibrateRequest(model=model, chunk=rows(20, 2), **fields)])
    ).model


@pytest.mark.parametrize("change", [add_ten, calibrate])
def test_only_a_stated_number_builds_on_an_old_version(server, change):
    api = server.api
    fit(api, rows=rows(60, 0), options={"updatable": True})
    api.SetAlias(model="m", alias="prod")
    assert add_ten(api, "m@prod", request_id="first").rows == 70
    assert add_ten(api, "m@prod", request_id="first").version == 2
    with refused("ABORTED", "MODEL_CHANGED", "m@1"):
        change(api, "m@prod")
    with refused("ABORTED", "MODEL_CHANGED"):
        change(api, "m@1", only_if_latest=True)
    assert add_ten(api, "m@2", only_if_latest=True).rows == 80
    assert change(api, "m@1").version == 4


def test_a_model_that_keeps_no_rows_is_calibrated_through_any_alias(server):
    fit(server.api, rows=rows(60, 0))
    server.api.SetAlias(model="m", alias="prod")
    assert [calibrate(server.api, "m@prod").version for _ in range(2)] == [2, 3]
