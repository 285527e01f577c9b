"""Several servers on one store. This is part of every store's contract."""

import contextlib
import re
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import METRICS, ROOT, error_info, pb, wait_until
from support.cases import export, fit, import_file, inventory, line, load, predict, refused

SERVICE_CONFIG = (ROOT / "deploy/service-config.json").read_text()

pytestmark = pytest.mark.parametrize("store_kind", ["folder", "bucket"])


def test_fits_of_one_name_at_once_get_different_versions(start_server):
    apis = [start_server("--max-running-fits", 4).api for _ in range(3)]
    with ThreadPoolExecutor(12) as pool:
        versions = [info.version for info in pool.map(fit, apis * 8)]
        retried = {
            info.version for info in pool.map(lambda api: fit(api, request_id="r"), apis * 3)
        }
    assert sorted(versions) == list(range(1, 25))
    assert retried == {25}


def test_an_alias_and_a_delete_that_race_never_both_succeed(start_server, store_kind):
    one, two = start_server().api, start_server().api
    fit(one)
    file = export(one)
    with ThreadPoolExecutor(2) as pool:
        # SeaweedFS keeps the loser of a race waiting for a second.
        for _ in range(30 if store_kind == "folder" else 5):
            version = f"m@{import_file(one, 'm', file).version}"
            alias = pool.submit(one.SetAlias, model=version, alias="prod")
            delete = pool.submit(two.DeleteModel, model=version)
            assert (alias.exception() is None) != (delete.exception() is None)


def test_a_change_shows_on_the_others_within_two_seconds(start_server):
    writer, reader = start_server().api, start_server("--read-only").api
    for name in ["refit", "promoted", "promoted", "deleted"]:
        fit(writer, name)
    writer.SetAlias(model="promoted@1", alias="prod")
    assert {
        predict(reader, name).model.version for name in ["refit", "promoted@prod", "deleted"]
    } == {1}

    fit(writer, "refit")
    writer.SetAlias(model="promoted@2", alias="prod")
    writer.DeleteModel(model="deleted")
    time.sleep(2)
    assert {predict(reader, name).model.version for name in ["refit", "promoted@prod"]} == {2}
    with refused("NOT_FOUND", "MODEL_NOT_FOUND"):
        predict(reader, "deleted")


def test_what_another_server_adds_is_found_at_once_after_a_miss(start_server):
    writer, reader = start_server().api, start_server("--read-only").api
    fit(writer, "source")
    file = export(writer, "source")
    with refused("NOT_FOUND", "MODEL_NOT_FOUND"):
        predict(reader)
    for version in range(1, 15):
        import_file(writer, "m", file)
        assert predict(reader, f"m@{version}").model.version == version
        for _ in range(version * 3):  # so that some misses are answered from memory
            with refused("NOT_FOUND", "ALIAS_NOT_FOUND"):
                predict(reader, f"m@a{version}")
        writer.SetAlias(model="m", alias=f"a{version}")
        assert predict(reader, f"m@a{version}").model.version == version


def test_aliases_that_are_set_at_once_are_all_kept(start_server):
    apis = [start_server().api for _ in range(3)]
    fit(apis[0])
    aliases = [f"a{number}" for number in range(24)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda api, alias: api.SetAlias(model="m", alias=alias), apis * 8, aliases))
    assert inventory(apis[0]) == {"m": ([1], dict.fromkeys(aliases, 1))}


def test_of_updates_that_race_from_one_version_one_is_stored(start_server):
    apis = [start_server().api for _ in range(3)]
    fit(apis[0], rows=line(), options={"updatable": True})
    request = pb.CalibrateRequest(model="m@1", chunk=line(20), only_if_latest=True)
    calls = [api.raw.Calibrate.future(iter([request])) for api in apis]
    errors = [call.exception() for call in calls if call.exception()]
    assert [error_info(error).reason for error in errors] == ["MODEL_CHANGED"] * 2
    assert inventory(apis[0]) == {"m": ([1, 2], {})}


def test_a_version_is_loaded_before_its_callers_are_moved_to_it(start_server):
    writer, reader = start_server().api, start_server("--read-only", *METRICS)
    fit(writer, "unused"), fit(writer), predict(reader.api)
    fit(writer, "unused"), fit(writer)
    reader.await_metric("gpserve_models_loaded", 2)
    wait_until(lambda: predict(reader.api).model.version == 2)
    assert reader.metrics()["gpserve_model_loads_total"] == 2


@contextlib.contextmanager
def nginx(folder, servers):
    """Runs deploy/nginx.conf in front of some servers, and yields its address."""
    address = f"unix:{folder}/nginx.sock"
    ports = iter(server.address for server in servers)
    site = re.sub(
        r"replica\d:50051", lambda _: next(ports), (ROOT / "deploy/nginx.conf").read_text()
    )
    site = site.replace("127.0.0.1:50051 http2", f"{address} http2")
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    top = f"daemon off; pid {folder}/nginx.pid; events {{}}"
    config = folder / "nginx.conf"
    config.write_text(f"{top} http {{ access_log off; {scratch}\n{site}}}")
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", config]) as process:
        try:
            wait_until((folder / "nginx.pid").exists)
            yield address
        finally:
            process.terminate()


def test_behind_nginx_no_call_fails_while_one_is_killed_and_one_drained(start_server, tmp_path):
    servers = killed, drained, _ = [start_server(*METRICS) for _ in range(3)]
    fit(killed.api)
    expected = predict(killed.api)

    def served(server):
        return server.metrics()['gpserve_calls_total{code="OK",method="PredictProba"}']

    def await_more(results, count):
        target = len(results) + count
        wait_until(lambda: len(results) >= target)

    with nginx(tmp_path, servers) as address:
        api = killed.connect(address=address, options=[("grpc.service_config", SERVICE_CONFIG)])
        with (
            load(lambda: predict(api), threads=8) as replies,
            load(lambda: fit(api, "busy", request_id=str(uuid.uuid4())), threads=1) as fits,
        ):
            wait_until(lambda: all(served(server) > 50 for server in servers))
            killed.kill()
            await_more(replies, 300)
            assert drained.stop() == 0
            await_more(replies, 300)
            await_more(fits, 2)
        assert all(reply == expected for reply in replies)
        assert inventory(api)["busy"][0] == [info.version for info in fits]
