"""A file whose checksums are right, but whose parts do not belong together."""

import contextlib
import math

import grpc
import pytest
from support import Server, pb, table
from support.cases import export, fit, import_file, predict, refused, resealed

X = [index / 10 for index in range(40)]
TARGETS = {"classes": ["ab"[x > 2] for x in X], "number": [x + math.sin(99 * x) for x in X]}


def rows(kind):
    return table(x=X, shop=["north", "south"] * 20, y=TARGETS[kind])


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("store")) as server:
        for kind in TARGETS:
            fit(server.api, kind, rows(kind), options={"updatable": True})
        yield server.api


def named(entries, name):
    return next(each.values for each in entries if each.name == name.encode())


def history(file):
    return named(file.parameters.children, "history")[0]


def kept_columns(file):
    return named(history(file).children, "columns")


FORGERIES = {
    "class": lambda file: file.description.info.classes.add(label="c"),
    "no classes": lambda file: file.description.info.ClearField("classes"),
    "target": lambda file: setattr(file.description.info, "target", "x"),
    "task": lambda file: setattr(file.description.info.options, "task", 3),
    "column": lambda file: setattr(file.description.info.columns[0], "name", "z"),
    "kept column": lambda file: kept_columns(file).pop(),
    "kept cell": lambda file: named(kept_columns(file)[0].doubles, "cells").pop(),
    "kept text": lambda file: named(kept_columns(file)[1].texts, "texts").pop(),
    "kept kernel": lambda file: named(history(file).children, "lessons").add(),
}


@pytest.mark.parametrize("forge", FORGERIES.values(), ids=FORGERIES)
def test_an_import_is_refused(api, forge):
    with refused("INVALID_ARGUMENT", "INVALID_MODEL_FILE"):
        import_file(api, "forged", resealed(export(api, "classes"), forge))


def test_one_that_is_in_the_store_already_is_damaged(server):
    fit(server.api)
    file = server.store / "models/m/1.model"
    file.write_bytes(resealed(file.read_bytes(), FORGERIES["class"]))
    with refused("DATA_LOSS", "DAMAGED_MODEL", "classes"):
        predict(server.restart().api)


def odd_values(field):
    if field.type == field.TYPE_STRING:
        return ["", "y", "x"]
    return [math.nan, -1e308, 1e308] if field.type == field.TYPE_DOUBLE else [0, 1, 2, 4]


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize(
    "part", [lambda info: info, lambda info: info.columns[0], lambda info: info.columns[1]]
)
def test_no_value_in_a_description_harms_a_report(api, kind, part):
    data, pages = export(api, kind), 0
    for field in part(api.GetModel(model=kind).model).DESCRIPTOR.fields:
        if field.label == field.LABEL_REPEATED or field.message_type:
            continue
        for value in odd_values(field):

            def forge(file, field=field, value=value):
                setattr(part(file.description.info), field.name, value)

            with contextlib.suppress(grpc.RpcError):
                import_file(api, "odd", resealed(data, forge))
                api.Report(iter([pb.ReportRequest(model="odd", chunk=rows(kind))]))
                pages += 1
    assert pages > 10
    assert api.Check().status == pb.HealthCheckResponse.SERVING
