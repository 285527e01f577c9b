"""Flags, logs, metrics and shutdown."""

import re
import signal
import subprocess
import threading
import time
from pathlib import Path

import grpc
import pytest
from support import BIN, METRICS, ROOT, failed_start, pb, wait_until
from support.cases import fit, inventory, long_fit, predict, signs

Health = pb.HealthCheckResponse


def test_every_flag_has_a_variable_and_a_place_in_the_manual():
    usage = subprocess.check_output([BIN / "gpserve-server", "--help"], text=True)
    flags = set(re.findall(r"^ +--([a-z-]+)", usage, re.MULTILINE)) - {"version", "copy-store"}
    manual = (ROOT / "docs/flags.md").read_text().split("## gpserve-server")[1]
    assert len(flags) > 20
    for flag in flags:
        assert "GPSERVE_" + flag.upper().replace("-", "_") in usage
        assert f"- `--{flag}" in manual


def test_a_flag_overrides_its_variable(start_server):
    server = start_server("--threads", 5, env={"GPSERVE_THREADS": "3", "GPSERVE_MEMORY_MB": "77"})
    assert (server.serving["threads"], server.serving["memory_mb"]) == (5, 77)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("LISTEN", "50051", "HOST:PORT"),
        ("LISTEN", "127.0.0.1:65536", "HOST:PORT"),
        ("MAX_CALLS", "0", "--max-calls"),
        ("THREADS", "many", "--threads"),
        ("DRAIN_DELAY", "nan", "--drain-delay"),
        ("LOG_LEVEL", "loud", "--log-level"),
        ("STORE", "/dev/null/store", "/dev/null"),
        ("STORE", "gs://bucket", "s3://BUCKET/PREFIX"),
        ("STORE", "s3:/bucket", "s3://BUCKET/PREFIX"),
        ("READ_ONLY", "1", "models"),
    ],
)
def test_a_bad_setting_stops_the_start(tmp_path, name, value, said):
    env = {"GPSERVE_STORE": str(tmp_path), "GPSERVE_LISTEN": "127.0.0.1:0"}
    assert said in failed_start(env=env | {f"GPSERVE_{name}": value})


@pytest.mark.parametrize(
    "flag", ["--listen", "--health-listen", "--metrics-listen", "--http-listen"]
)
def test_a_port_in_use_stops_the_start(server, flag):
    env = {"GPSERVE_STORE": str(server.store), "GPSERVE_LISTEN": "127.0.0.1:0"}
    assert "in use" in failed_start(flag, server.address, env=env)


def test_changes_are_logged_and_predictions_are_not(start_server, tmp_path):
    store = tmp_path / 'a "b"\n\\\x1b'
    server = start_server(store=store)
    assert server.serving["store"] == str(store)
    wait_until(lambda: server.events("store_checked"))
    fit(server.api)
    assert [(event["model"], event["version"]) for event in server.events("stored")] == [("m", 1)]
    before = server.log()
    predict(server.api)
    assert server.log() == before


def test_the_log_escapes_characters_and_not_bytes(start_server, tmp_path):
    server = start_server(store=tmp_path / "données 😀\x9b\udcff")
    assert server.serving["store"] == str(tmp_path / "données 😀\x9b\ufffd")
    assert server.log().isascii()


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "max", "memory.high": 2**28},
        {"memory.max": 2**28, "memory.high": 2**29},
        {
            "memory.limit_in_bytes": 9223372036854771712,
            "memory.stat": f"cache 4096\nhierarchical_memory_limit {2**28}\ntotal_rss 8192",
        },
    ],
)
def test_every_kind_of_memory_limit_is_found(start_server, tmp_path, files):
    controllers = Path("/proc/self/cgroup").read_text().split(":")[1]
    (group := tmp_path / "cgroup" / controllers).mkdir(parents=True)
    for name, content in files.items():
        (group / name).write_text(f"{content}\n")
    assert start_server("--cgroup-root", tmp_path / "cgroup").serving["memory_mb"] == 256


def test_metrics_count_calls(start_server):
    server = start_server(*METRICS)
    fit(server.api)
    predict(server.api), predict(server.api)
    with pytest.raises(grpc.RpcError):
        predict(server.api, "absent")
    metrics = server.metrics()
    assert metrics['gpserve_calls_total{code="OK",method="PredictProba"}'] == 2
    assert metrics['gpserve_calls_total{code="NOT_FOUND",method="PredictProba"}'] == 1
    assert metrics['gpserve_call_seconds_count{method="PredictProba"}'] == 3
    assert metrics['gpserve_call_seconds_sum{method="Fit"}'] > 0
    assert metrics["gpserve_models_loaded"] == 1
    assert 0 < metrics["gpserve_model_bytes"] < metrics["process_resident_memory_bytes"]
    manual = "".join(
        (ROOT / "docs" / page).read_text() for page in ("operations.md", "monitoring.md")
    )
    names = {re.sub(r"(_bucket|_sum|_count)?\{.*", "", name) for name in metrics}
    assert [name for name in names if name.startswith("gpserve") and name not in manual] == []


def test_health_turns_first_while_calls_are_still_answered(start_server):
    server = start_server("--drain-delay", 600)
    fit(server.api)
    watch = server.api.Watch()
    assert next(watch).status == Health.SERVING
    server.process.terminate()
    assert next(watch).status == server.api.Check().status == Health.NOT_SERVING
    assert predict(server.api).model.version == 1
    server.kill()


def test_a_thousand_health_watchers_are_all_told_and_hold_no_thread(start_server):
    server = start_server("--drain-delay", 600)
    watches = [server.api.Watch() for _ in range(1000)]
    assert {next(watch).status for watch in watches} == {Health.SERVING}
    assert len(list(Path(f"/proc/{server.process.pid}/task").iterdir())) < 200
    assert next(server.api.Watch(service="other")).status == Health.SERVICE_UNKNOWN
    server.process.terminate()
    assert {next(watch).status for watch in watches} == {Health.NOT_SERVING}
    server.kill()


def test_each_port_lists_its_own_services(start_server):
    server = start_server("--health-listen", "127.0.0.1:0")
    for port, expected in [("address", {"GpService", "Health"}), ("health", {"Health"})]:
        api = server.connect(address=server.serving[port])
        (reply,) = api.ServerReflectionInfo(iter([pb.ServerReflectionRequest(list_services="*")]))
        names = {each.name.split(".")[-1] for each in reply.list_services_response.service}
        assert names == expected | {"ServerReflection"}


def test_a_watcher_that_leaves_gives_up_its_place(start_server):
    server = start_server("--health-listen", "127.0.0.1:0")
    probe = server.connect(address=server.serving["health"])
    for _ in range(5):  # The port has places for 4,096.
        watches = [probe.Watch() for _ in range(1000)]
        assert {next(watch).status for watch in watches} == {Health.SERVING}
        for watch in watches:
            watch.cancel()


def test_clients_are_told_not_to_retry_what_is_too_large(server):
    with pytest.raises(grpc.RpcError) as caught:
        fit(server.api, request_id="x" * 1000)
    assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert dict(caught.value.trailing_metadata())["grpc-retry-pushback-ms"] == "-1"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_drain_finishes_calls_in_progress_and_exits_0(start_server, how):
    server = start_server(*METRICS, "--drain-timeout", 600)
    api, release = server.api, threading.Event()
    fit(api)

    def slow_upload():
        yield pb.EvaluateStreamRequest(model="m", chunk=signs())
        release.wait(60)
        yield pb.EvaluateStreamRequest(chunk=signs())

    call, watch = api.raw.EvaluateStream.future(slow_upload()), api.Watch()
    assert next(watch).status == Health.SERVING
    server.await_metric("gpserve_calls_in_progress", 1)
    server.process.send_signal(how)
    assert next(watch).status == Health.NOT_SERVING
    time.sleep(1)
    release.set()
    assert call.result().evaluation.rows == 48
    assert server.process.wait(60) == 0


def test_fits_that_outlast_a_drain_can_be_retried_and_leave_nothing(start_server):
    server = start_server(*METRICS, "--drain-timeout", 1)
    running = server.api.raw.Fit.future(long_fit())
    server.await_metric("gpserve_fits_running", 1)
    waiting = server.api.raw.Fit.future(pb.FitRequest(name="m", target="y", table=signs()))
    server.await_metric("gpserve_fits_waiting", 1)
    server.process.terminate()
    assert waiting.code() == running.code() == grpc.StatusCode.UNAVAILABLE
    assert server.process.wait(60) == 0
    assert server.events("drain_timed_out")
    assert inventory(server.start().api) == {}


def test_an_old_connection_is_replaced_without_cutting_its_call(start_server):
    server = start_server("--max-connection-age", 0.2)
    fit(server.api)
    channel = server.channels[0]

    def upload():
        yield pb.EvaluateStreamRequest(model="m", chunk=signs())
        states = []
        channel.subscribe(states.append)
        wait_until(lambda: grpc.ChannelConnectivity.IDLE in states)
        channel.unsubscribe(states.append)
        yield pb.EvaluateStreamRequest(chunk=signs())

    assert server.api.EvaluateStream(upload()).evaluation.rows == 48
