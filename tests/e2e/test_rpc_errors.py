"""Bad input gets a status, a reason and a place, and harms nothing."""

import math

import pytest
from support import Server, pb, table
from support.cases import ROWS, fit, inventory, predict, refused, signs

INVALID = "INVALID_ARGUMENT"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("store")) as server:
        fit(server.api, "model")
        yield server, predict(server.api, "model")


@pytest.fixture
def api(shared):
    server, before = shared
    yield server.api
    assert predict(server.api, "model") == before
    assert [path.name for path in (server.store / "models").glob("[!.]*")] == ["model"]
    assert inventory(server.api) == {"model": ([1], {})}


@pytest.mark.parametrize(
    ("rows", "reason", "place"),
    [
        (table(x=[1, 2, 3], y=[1, 2]), "INVALID_COLUMN", {"column": "y"}),
        (table(x=[1, math.inf, 3], y=[1, 2, 3]), "INVALID_CELL", {"column": "x", "row": "2"}),
        (table(x=[1, 2, 3], y=["a", "a", "a"]), "INVALID_COLUMN", {"column": "y"}),
        (table(x=[1, 2, 3], y=[5, 5, 5]), "INVALID_COLUMN", {"column": "y"}),
        (table(x=[1, 2, 3], z=[1, 2, 3]), "INVALID_COLUMN", {"column": "y"}),
        (table(x=[], y=[]), INVALID, {}),
    ],
    ids=["ragged", "infinity", "one class", "constant", "no target", "no rows"],
)
def test_a_bad_table_is_refused(api, rows, reason, place):
    with refused(INVALID, reason, **place):
        fit(api, "model", rows)


def test_bad_rows_are_refused_by_their_place_in_the_stream(api):
    with refused(INVALID, "INVALID_CELL", "row 102", column="x", row="102"):
        api.PredictProba(model="model", table=table(x=[0, math.inf]), first_row=100)
    with refused(INVALID, "INVALID_CELL", column="x", row="1"):
        api.PredictProba(model="model", table=table(x=["tall"]))
    with refused(INVALID, "INVALID_COLUMN", column="x"):
        api.PredictProba(model="model", table=table(z=[0]))


def test_a_huge_column_name_still_gives_a_readable_error(api):
    with refused(INVALID, "INVALID_COLUMN"):
        api.Fit(name="model", target="é" * 100_000, table=signs())


def test_the_wrong_question_names_the_right_one(api):
    with refused("FAILED_PRECONDITION", "FAILED_PRECONDITION", "PredictProba"):
        api.ConditionalDensity(model="model", table=ROWS)


def test_what_is_absent_is_named(api):
    with refused("NOT_FOUND", "MODEL_NOT_FOUND", 'did you mean "model"'):
        predict(api, "modle")
    with refused("NOT_FOUND", "MODEL_NOT_FOUND"):
        api.DeleteModel(model="other")
    with refused("NOT_FOUND", "VERSION_NOT_FOUND", "latest is 1"):
        predict(api, "model@2")
    with refused("NOT_FOUND", "ALIAS_NOT_FOUND"):
        predict(api, "model@prod")
    with refused("NOT_FOUND", "ALIAS_NOT_FOUND"):
        api.SetAlias(model="model", alias="prod", remove=True)
    with refused("NOT_FOUND", "NOT_FOUND"):
        api.Check(service="other")


@pytest.mark.parametrize("name", ["", "..", "../m", "a/b", ".lock", "-a", "a\0", "é", "a" * 65])
def test_a_name_never_becomes_a_path(api, name):
    for call in [
        lambda: fit(api, name),
        lambda: predict(api, name),
        lambda: predict(api, f"model@{name}"),
        lambda: api.DeleteModel(model=name),
        lambda: api.SetAlias(model="model", alias=name),
        lambda: api.SetAlias(model=name, alias="prod", remove=True),
        lambda: api.ImportModel(iter([pb.ImportModelRequest(name=name)])),
    ]:
        with refused(INVALID, "INVALID_NAME"):
            call()


@pytest.mark.parametrize("label", ["0", "01", "+1", "1@1", "4294967297"])
def test_a_malformed_version_deletes_nothing(api, label):
    with refused(INVALID, "INVALID_NAME"):
        api.DeleteModel(model=f"model@{label}")


def test_an_unknown_enumerator_is_refused(api):
    with refused(INVALID, INVALID, "257", "kernel"):
        fit(api, "model", options={"kernel": 257})


@pytest.mark.parametrize("message", [b"\xff", b"\x0a\x05ab", b"\x0a\x01\xff", b"\x00"])
def test_bytes_that_are_no_request_are_refused(api, shared, message):
    with refused(INVALID, INVALID, "GetModelRequest"):
        shared[0].channels[0].unary_unary("/gpserve.v1.GpService/GetModel")(message)


def test_a_malformed_stream_is_refused(api):
    head = pb.FitStreamRequest(fit={"name": "model", "target": "y", "table": signs()})
    for parts in [[], [pb.FitStreamRequest(chunk=signs())], [head, head]]:
        with refused(INVALID, INVALID, "stream"):
            list(api.FitStream(iter(parts)))
    with refused(INVALID, "INVALID_COLUMN", column="y"):
        list(api.FitStream(iter([head, pb.FitStreamRequest(chunk=ROWS)])))


def test_an_error_counts_the_faulty_columns_that_it_has_no_room_for(api):
    columns = {f"x{k}": [*map(str, range(30)), "oops"] for k in range(40)}
    with refused(INVALID, "INVALID_CELL", '"x1"', "more columns have faults"):
        fit(api, rows=table(**columns, y=range(31)))
