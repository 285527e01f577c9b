"""A file that cannot be read is named, left alone, and never replaced by an older answer."""

import json
import shutil

import pytest
from support import METRICS, wait_until
from support.cases import export, fit, import_file, predict, refused, resealed
from support.watching import opened_in


def newer(data):
    return resealed(data, lambda file: setattr(file.preamble, "format", file.preamble.format + 1))


DAMAGE = {
    "empty": (lambda data: b"", "DATA_LOSS", "DAMAGED_MODEL"),
    "truncated": (lambda data: data[:-9], "DATA_LOSS", "DAMAGED_MODEL"),
    "altered": (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "DATA_LOSS", "DAMAGED_MODEL"),
    "newer": (newer, "FAILED_PRECONDITION", "NEWER_FORMAT"),
}


@pytest.mark.parametrize(("harm", "code", "reason"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_latest_version(start_server, harm, code, reason):
    server = start_server(*METRICS)
    fit(server.api), fit(server.api), fit(server.api, "other")
    file = server.store / "models/m/2.model"
    good = file.read_bytes()
    file.write_bytes(bad := harm(good))
    api = server.restart().api

    assert wait_until(lambda: server.events("store_checked"))[0]["unreadable"] == 1
    assert [event["file"] for event in server.events("unreadable_model")] == [str(file)]
    assert [str(file) in model.error for model in api.ListModels().models] == [True, False]
    assert server.metrics()["gpserve_models_unreadable"] == 1
    for call in [
        lambda: predict(api),
        lambda: export(api),
        lambda: api.GetModel(model="m"),
        lambda: api.SetAlias(model="m", alias="prod"),
    ]:
        with refused(code, reason, str(file)):
            call()
    assert predict(api, "m@1").label == predict(api, "other").label
    assert file.read_bytes() == bad

    file.write_bytes(good)
    wait_until(lambda: not api.ListModels().models[0].error)
    assert predict(api).model.version == 2


def test_a_damaged_version_can_be_superseded_or_deleted(server):
    fit(server.api)
    (server.store / "models/m/1.model").write_bytes(b"junk")
    assert fit(server.restart().api, request_id="id").version == 2
    assert predict(server.api).model.version == 2
    assert server.api.DeleteModel(model="m@1").versions == [1]


def test_a_loaded_model_does_not_look_at_its_damaged_file_for_every_call(server):
    fit(server.api)
    before = predict(server.api)
    (server.store / "models/m/1.model").write_bytes(b"junk")
    wait_until(lambda: predict(server.api) and server.events("unreadable_model"))
    with opened_in(server.store / "models/m") as opened:
        assert all(predict(server.api) == before for _ in range(200))
    assert opened.count("1.model") < 200


def test_stray_files_are_ignored_and_kept(server):
    fit(server.api)
    strays = ["notes.txt", ".hidden", "m/01.model", "m/x.model", "m/1.model.bak", "m/prod@x"]
    for stray in strays:
        (server.store / "models" / stray).write_text("mine")
    assert import_file(server.restart().api, "m", export(server.api)).version == 2
    assert server.api.DeleteModel(model="m").versions == [1, 2]
    assert list(server.api.ListModels().models) == []
    assert {(server.store / "models" / stray).read_text() for stray in strays} == {"mine"}


def test_the_store_is_created_private(start_server, tmp_path):
    server = start_server(
        store=tmp_path / "new/store", wrapper=["sh", "-c", 'umask 0; exec "$@"', "-"]
    )
    fit(server.api)
    server.api.SetAlias(model="m", alias="prod")
    paths = [server.store, *server.store.rglob("*")]
    assert len(paths) > 4
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_aliases_survive_a_copy_that_skips_empty_files(server, start_server, tmp_path):
    fit(server.api), fit(server.api)
    (server.store / "models/m/old@2").touch()
    for alias in ["new", "old"]:
        server.api.SetAlias(model="m@1", alias=alias)
    copy = shutil.copytree(server.store, tmp_path / "copy")
    for path in copy.rglob("*"):
        if path.is_file() and path.stat().st_size == 0:
            path.unlink()
    api = start_server("--read-only", store=copy).api
    assert api.GetModel(model="m@1").model.aliases == ["new", "old"]


def test_the_number_of_a_file_that_was_removed_by_hand_is_not_reused(server):
    fit(server.api)
    (server.store / "models/m/1.model").unlink()
    assert fit(server.api).version == 2


def test_a_new_request_id_is_sought_once_in_each_version(server):
    for attempt in "ab":
        fit(server.api, request_id=attempt)
    with opened_in(server.store / "models/m") as opened:
        assert fit(server.api, request_id="c").version == 3
    assert [opened.count(name) for name in ("1.model", "2.model", ".lock")] == [1, 1, 1]


@pytest.mark.parametrize("harm", [None, b"", b"junk"], ids=["gone", "empty", "junk"])
def test_a_damaged_object_is_named_and_never_replaced_by_an_older(start_server, bucket, harm):
    server = start_server(store=bucket)
    fit(server.api), fit(server.api)
    (key,) = bucket.objects("models/m/2-")
    bucket.ask("DELETE", key) if harm is None else bucket.ask("PUT", key, harm)
    api = server.restart().api
    with refused("DATA_LOSS", "DAMAGED_MODEL", f"{bucket}/{key}"):
        predict(api)
    assert api.DeleteModel(model="m@2").versions == [2]
    assert predict(api).model.version == 1


@pytest.mark.parametrize(
    ("fields", "code", "reason"),
    [
        ({"versions": 7}, "INTERNAL", "STORE_FAILED"),
        ({"last_used": 1}, "INTERNAL", "STORE_FAILED"),
        ({"format": 2}, "FAILED_PRECONDITION", "NEWER_FORMAT"),
    ],
)
def test_a_manifest_that_cannot_be_read_is_left_alone(start_server, bucket, fields, code, reason):
    server = start_server(store=bucket)
    fit(server.api), fit(server.api), fit(server.api, "other")
    good = bucket.ask("GET", "manifests/m.json")
    bucket.ask("PUT", "manifests/m.json", json.dumps(json.loads(good) | fields).encode())
    api = server.restart().api
    for call in [fit, predict]:
        with refused(code, reason, f"{bucket}/manifests/m.json"):
            call(api)
    assert [bool(model.error) for model in api.ListModels().models] == [True, False]
    wait_until(lambda: server.events("store_checked"))
    bucket.ask("PUT", "manifests/m.json", good)
    assert predict(api).model.version == 2
