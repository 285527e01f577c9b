"""Each limit is refused by name, and memory follows what the machine allows."""

import os
import re
import threading
from pathlib import Path

import grpc
import pytest
from support import METRICS, ROOT, error_info, pb, table, wait_until
from support.cases import (
    ROWS,
    export,
    fit,
    import_file,
    line,
    long_fit,
    predict,
    refused,
    resealed,
    signs,
)
from support.programs import CHANNEL_OPTIONS


def over_limit(*words):
    return refused("RESOURCE_EXHAUSTED", "LIMIT_EXCEEDED", *words)


def test_the_manual_states_each_of_cores_limits():
    limits = re.findall(r"= ([\d']+);", (ROOT / "core/api/limits.h").read_text())
    stated = re.findall(
        r"\d(?:[\d,]*\d)?", (ROOT / "docs/api.md").read_text().split("## Limits")[1]
    )
    assert len(limits) > 10
    assert {limit.replace("'", ",") for limit in limits} <= set(stated)


def test_the_size_of_a_table_is_limited(server):
    api = server.api
    with over_limit("rows", "20000000"):
        fit(api, rows=pb.Table(row_count=20_000_001))
    with over_limit("columns", "10000"):
        fit(api, rows=table(y=[1], **{f"x{index}": [1] for index in range(10_000)}))
    with over_limit("classes", "1000"):
        fit(api, rows=table(x=range(2002), y=[f"c{index // 2}" for index in range(2002)]))
    with over_limit("categories", "1000000"):
        names = [f"c{index}" for index in range(1_000_002)]
        fit(api, rows=table(x=names, y=[0, 1] * 500_001), options={"categorical": ["x"]})
    with over_limit("anchors", "4096"):
        fit(api, options={"anchors": 4097})
    with over_limit("request_id", "256"):
        fit(api, request_id="i" * 257)


def test_the_size_of_an_answer_is_limited(server):
    fit(server.api, rows=line(), options={"task": "TASK_REGRESS"})
    for asked, limit in [
        ({"grid_points": 2**32 - 1}, "10000"),
        ({"samples": 2**32 - 1}, "1000000"),
        ({"function_draws": 2**32 - 1}, "10000"),
        ({"quantiles": [0.5] * 1001}, "1000"),
    ]:
        with over_limit(f"limit of {limit}"):
            server.api.ConditionalDensity(model="m", table=ROWS, **asked)
    with over_limit("limit of"):
        server.api.ConditionalDensity(model="m", table=table(x=[0] * 17), samples=1_000_000)


def test_the_size_of_a_message_is_limited_but_not_of_a_stream(start_server):
    api = start_server("--max-message-mb", 1).api
    rows = signs()
    rows.MergeFrom(table(padding=["p" * 30_000] * 24))
    chunks = [pb.FitStreamRequest(chunk=rows)] * 3
    head = pb.FitStreamRequest(fit={"name": "m", "target": "y"})
    assert list(api.FitStream(iter([head, *chunks])))[-1].model.rows == 72
    with pytest.raises(grpc.RpcError, match="1048576") as caught:
        api.PredictProba(model="m", table=table(x=[0] * 140_000))
    assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED

    too_large = pb.FitStreamRequest(chunk=table(x=[0] * 140_000, y=["plus"] * 140_000))
    with pytest.raises(grpc.RpcError, match="1048576"):
        list(api.FitStream(iter([head, chunks[0], too_large])))
    assert fit(api).version == 2


def test_memory_is_estimated_before_it_is_allocated(start_server):
    server = start_server("--memory-mb", 64, *METRICS)
    api = server.api
    fit(api, rows=line())
    with over_limit("--memory-mb"):
        api.ConditionalDensity(model="m", table=ROWS, samples=1_000_000)
    with over_limit("--memory-mb"):
        api.ConditionalDensity(model="m", table={"columns": [{}] * 100_000})
    with over_limit("--memory-mb"):
        chunk = pb.FitStreamRequest(chunk=table(y=range(100_000)))
        list(api.FitStream(iter([pb.FitStreamRequest(fit={"name": "m"}), *[chunk] * 20])))

    def inflate(file):
        file.parameters.children.add(values=[{}] * 100_000)

    with over_limit("--memory-mb"):
        import_file(api, "m", resealed(export(api), inflate))
    server.await_metric("gpserve_call_bytes", 0)


def test_work_that_could_never_fit_is_not_told_to_try_again(start_server):
    api = start_server("--memory-mb", 160).api
    fit(api, rows=line(), options={"task": "TASK_REGRESS"})
    outcomes = set()
    for rows in range(1000, 1400, 4):
        try:
            api.ConditionalDensity(model="m", table=line(rows), function_draws=1)
            outcomes.add("answered")
        except grpc.RpcError as error:
            outcomes.add(error_info(error).reason)
    assert outcomes == {"answered", "LIMIT_EXCEEDED"}


def test_a_reply_is_charged_for_until_it_is_read(start_server):
    server = start_server(*METRICS)
    fit(server.api, rows=line())
    request = pb.ConditionalDensityRequest(model="m", table=ROWS, samples=500_000)
    with grpc.insecure_channel(server.address, CHANNEL_OPTIONS) as channel:
        # A stream's reply is not read until it is asked for.
        ask = channel.unary_stream("/gpserve.v1.GpService/ConditionalDensity")
        replies = ask(request.SerializeToString())
        wait_until(lambda: 12e6 < server.metrics()["gpserve_call_bytes"] < 13e6)
        assert len(next(replies)) > 12e6
    server.await_metric("gpserve_call_bytes", 0)


def test_a_fit_that_needs_too_much_memory_is_refused(start_server):
    with over_limit("memory"):
        start_server("--memory-mb", 160).api.Fit(long_fit())


def test_an_evaluation_of_any_length_takes_constant_memory(start_server):
    api = start_server("--memory-mb", 16).api
    fit(api)
    parts = [pb.EvaluateStreamRequest(model="m", chunk=signs(2000))] * 50
    assert api.EvaluateStream(iter(parts)).evaluation.rows == 100_000


def test_an_evaluation_is_charged_for_its_tallies_between_chunks(start_server):
    server, release = start_server(*METRICS), threading.Event()
    fit(server.api)

    def stalled():
        for start in range(0, 5000, 50):
            x = [row / 5000 - 0.5 for row in range(start, start + 50)]
            yield pb.EvaluateStreamRequest(model="m", chunk=table(x=x, y=["minus", "plus"] * 25))
        release.wait(60)

    call = server.api.raw.EvaluateStream.future(stalled())
    # A tally holds each distinct score, which is far more than one chunk takes.
    wait_until(lambda: all(server.metrics()["gpserve_call_bytes"] > 32 * 5000 for _ in range(50)))
    release.set()
    assert call.result().evaluation.rows == 5000
    server.await_metric("gpserve_call_bytes", 0)


def test_overload_is_shed_and_spares_health_and_changes(start_server):
    server = start_server("--max-calls", 2, *METRICS)
    api, release = server.api, threading.Event()
    fit(api)

    def stalled():
        yield pb.EvaluateStreamRequest(model="m", chunk=signs())
        release.wait(60)

    held = [api.raw.EvaluateStream.future(stalled()) for _ in range(2)]
    server.await_metric("gpserve_calls_in_progress", 2)
    with refused("RESOURCE_EXHAUSTED", "OVERLOADED", "--max-calls"):
        predict(api)
    assert api.Check().status == pb.HealthCheckResponse.SERVING
    assert fit(api).version == 2
    release.set()
    assert [call.result().evaluation.model.version for call in held] == [1, 1]
    assert predict(api).model.version == 2


def test_models_are_loaded_on_demand_and_the_least_recent_is_evicted(start_server):
    server = start_server("--max-loaded-models", 2, *METRICS)
    for name in "abc":
        fit(server.api, name)
    server.restart().api.ListModels()
    assert server.metrics()["gpserve_models_loaded"] == 0
    loads = []
    for name in "abacab":
        assert predict(server.api, name).model.name == name
        loads.append(server.metrics()["gpserve_model_loads_total"])
    assert loads == [1, 2, 2, 3, 3, 4]


def test_models_in_memory_keep_to_their_share(start_server):
    roomy = start_server().api
    for name in "abcd":
        fit(roomy, name, signs(6, ("a" * 300_000, "b" * 300_000)))
    fit(roomy, "huge", signs(6, ("a" * 1_500_000, "b" * 1_500_000)))

    small = start_server("--memory-mb", 20, *METRICS)
    for name in "abcdabcd":
        assert small.api.GetModel(model=name).model.name == name
        assert small.metrics()["gpserve_model_bytes"] <= 4 << 20
    assert 1 < small.metrics()["gpserve_models_loaded"] < 4
    with over_limit("--memory-mb", "huge/1.model"):
        predict(small.api, "huge")


def test_a_small_file_is_judged_by_the_memory_that_its_model_takes(start_server):
    data = (ROOT / "tests/golden/regression-sites.model").read_bytes()
    assert len(data) < 100_000
    server = start_server(*METRICS)
    import_file(server.api, "m", data)
    assert server.metrics()["gpserve_model_bytes"] > 8 * 1250**2
    with over_limit("--memory-mb"):
        import_file(start_server("--memory-mb", 40).api, "m", data)


def own_cgroups(root):
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    return [(root / line.split(":")[1], line.split(":", 2)[2].lstrip("/")) for line in lines]


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "150000 100000", "memory.max": "268435456"}, 1),
        ({"cpu.max": "max 100000", "memory.max": "268435456"}, None),
        ({"cpu.cfs_quota_us": 5000, "cpu.cfs_period_us": 10000, "memory.max": 268435456}, 1),
        ({"cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 1, "memory.limit_in_bytes": 2**28}, None),
    ],
)
def test_threads_and_memory_follow_the_cgroup(start_server, tmp_path, files, threads):
    root = tmp_path / "cgroup"
    mount, group = own_cgroups(root)[0]
    (mount / group).mkdir(parents=True)
    (mount / group / "memory.max").write_text("max\n")
    for name, content in files.items():
        (mount / name).write_text(f"{content}\n")
    serving = start_server("--cgroup-root", root).serving
    assert serving["memory_mb"] == 256
    assert serving["threads"] == (threads or len(os.sched_getaffinity(0)))
