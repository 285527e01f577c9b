"""A store that is moved, replaced, unreadable or unwritable is never taken for an empty one."""

import errno
import os
import shutil

import pytest
from support import BIN, METRICS, failed_start, pb, wait_until
from support.cases import export, fit, import_file, inventory, predict, refused, signs
from support.programs import AS_ORDINARY_USER

Health = pb.HealthCheckResponse
API = "gpserve.v1.GpService"


def move_away(store):
    store.rename(away := store.with_name("away"))
    return lambda: away.rename(store)


def unmount(store):
    move_back = move_away(store)
    store.mkdir()
    return lambda: (store.rmdir(), move_back())


def replace(store):
    """Another store, with other models under the same names."""
    move_back = move_away(store)
    (store / "models/m").mkdir(parents=True)
    shutil.copy(store.with_name("away") / "models/m/2.model", store / "models/m/1.model")
    return lambda: (shutil.rmtree(store), move_back())


def move_to_another_disk(store):
    shutil.copytree(store, away := store.with_name("away"))
    shutil.rmtree(store)
    return lambda: away.rename(store)


def forbid(store):
    store.chmod(0)
    return lambda: store.chmod(0o700)


@pytest.mark.parametrize("lose", [move_away, unmount, replace, move_to_another_disk, forbid])
def test_loaded_models_outlive_their_store(start_server, lose):
    other = start_server()
    fit(other.api, "unloaded")
    other.kill()
    server = start_server(*METRICS, wrapper=AS_ORDINARY_USER)
    api, watch = server.api, server.api.Watch(service=API)
    assert next(watch).status == Health.SERVING
    fit(api), fit(api)
    file = export(api)
    api.SetAlias(model="m@1", alias="prod")
    restore = lose(server.store)

    def check():
        assert [predict(api, name).model.version for name in ["m", "m@1", "m@prod"]] == [2, 1, 1]
        assert api.GetModel(model="m@1").model.aliases == ["prod"]
        for call in [
            lambda: predict(api, "unloaded"),
            lambda: predict(api, "absent"),
            lambda: predict(api, "m@3"),
            lambda: fit(api),
            lambda: import_file(api, "new", file),
            lambda: export(api),
            lambda: api.SetAlias(model="m", alias="prod"),
            lambda: api.DeleteModel(model="m@2"),
            lambda: api.ListVersions(name="m"),
            api.ListModels,
        ]:
            with refused("UNAVAILABLE", "STORE_UNAVAILABLE", str(server.store)):
                call()

    check()
    assert next(watch).status == Health.NOT_SERVING
    check()
    assert api.Check().status == Health.SERVING
    assert server.metrics()["gpserve_store_available"] == 0
    assert len(wait_until(lambda: server.events("store_lost"))) == 1
    assert len(server.events("fit_started")) == 2

    restore()
    assert inventory(api) == {"m": ([1, 2], {"prod": 1}), "unloaded": ([1], {})}
    assert (fit(api).version, predict(api, "unloaded").model.version) == (3, 1)
    assert next(watch).status == Health.SERVING
    wait_until(lambda: server.events("store_back"))


def test_a_fit_makes_no_new_store(server):
    move_away(server.store)
    with refused("UNAVAILABLE", "STORE_UNAVAILABLE"):
        fit(server.api)
    assert not server.store.exists()


def test_a_store_that_cannot_be_written_stops_the_start_of_a_writer(start_server, tmp_path):
    fit(start_server().api)
    (tmp_path / "store/models").chmod(0o500)
    said = failed_start("--store", tmp_path / "store", wrapper=AS_ORDINARY_USER)
    assert "--read-only" in said and "Permission denied" in said
    assert predict(start_server("--read-only", wrapper=AS_ORDINARY_USER).api).label


def test_a_folder_that_cannot_be_written_fails_a_fit_before_its_work(start_server):
    server = start_server(wrapper=AS_ORDINARY_USER)
    (server.store / "models/m").mkdir(0o500)
    with refused("INTERNAL", "STORE_FAILED", "models/m"):
        fit(server.api)
    assert server.events("fit_started") == []


def test_the_start_finds_a_volume_without_hard_links_but_bears_a_full_one(start_server, tmp_path):
    (models := tmp_path / "store/models").mkdir(parents=True)
    env = {"LD_PRELOAD": str(BIN / "libdisk_faults.so"), "DISK_FAULTS": str(tmp_path)}
    start_server(env=env).kill()
    link = [line.split()[0] for line in (tmp_path / "trace").open()].index("link") + 1

    def plan(error):
        (tmp_path / "trace").unlink()
        (tmp_path / "plan").write_text(f"{link} {error}")

    plan(errno.EOPNOTSUPP)
    assert "hard links" in failed_start("--store", tmp_path / "store", env=env)
    plan(errno.ENOSPC)
    assert start_server(env=env).api.Check().status == Health.SERVING
    assert [name[:7] for name in os.listdir(models)] == [".store-"]


@pytest.mark.parametrize("wrong", ["model-{}x", "m@alias-{}x"])
def test_a_flood_of_wrong_names_is_spared_the_search_for_the_nearest(server, wrong):
    fit(server.api)
    models = server.store / "models"
    for number in range(3000):
        (models / f"model-{number}").mkdir()
        os.link(models / "m/1.model", models / f"model-{number}/1.model")
        (models / f"m/alias-{number}@1").touch()
    requests = (pb.PredictProbaRequest(model=wrong.format(number)) for number in range(200))
    errors = [server.api.raw.PredictProba.future(request).exception() for request in requests]
    assert {error.code().name for error in errors} == {"NOT_FOUND"}
    assert 0 < sum("did you mean" in error.details() for error in errors) < 100


def test_a_restored_folder_answers_with_its_own_files(server):
    folder, aside = server.store / "models/m", server.store / "aside"
    fit(server.api, rows=signs(30))
    folder.rename(aside)
    assert fit(server.api, rows=signs(40)).version == 1
    shutil.rmtree(folder)
    aside.rename(folder)
    wait_until(lambda: server.api.GetModel(model="m@1").model.rows == 30)
