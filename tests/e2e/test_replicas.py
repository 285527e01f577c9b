"""Several servers on one store."""

import contextlib
import re
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from support import METRICS, ROOT, wait_until
from support.cases import export, fit, import_file, inventory, load, predict, refused

SERVICE_CONFIG = (ROOT / "deploy/service-config.json").read_text()


def test_fits_of_one_name_at_once_get_different_versions(start_server):
    apis = [start_server("--max-running-fits", 4).api for _ in range(3)]
    with ThreadPoolExecutor(12) as pool:
        versions = [info.version for info in pool.map(fit, apis * 8)]
        retried = {
            info.version for info in pool.map(lambda api: fit(api, request_id="r"), apis * 3)
        }
    assert sorted(versions) == list(range(1, 25))
    assert retried == {25}


def test_an_alias_and_a_delete_that_race_never_both_succeed(start_server):
    one, two = start_server().api, start_server().api
    fit(one)
    file = export(one)
    with ThreadPoolExecutor(2) as pool:
        for _ in range(30):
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
