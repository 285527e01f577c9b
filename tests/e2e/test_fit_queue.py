"""Long fits wait their turn, give way to predictions, and stop when nobody wants them."""

import os
import threading
from pathlib import Path

import grpc
import pytest
from support import METRICS, pb, wait_until
from support.cases import fit, inventory, long_fit, predict, refused, signs

RUNNING, WAITING = "gpserve_fits_running", "gpserve_fits_waiting"


@pytest.fixture
def server(start_server):
    return start_server(*METRICS, "--max-waiting-fits", 2, "--threads", 2)


def start_long_fit(server):
    running = server.api.raw.Fit.future(long_fit())
    server.await_metric(RUNNING, 1)
    return running


def assert_stopped_without_a_trace(server):
    assert wait_until(lambda: server.events("call_failed"))[0]["reason"] == "CANCELLED"
    server.await_metric(RUNNING, 0)
    server.await_metric("gpserve_call_bytes", 0)
    assert list((server.store / "models").glob("[!.]*")) == []


def test_progress_rises_until_a_cancel_stops_the_fit(server):
    stream = server.api.FitStream(iter([pb.FitStreamRequest(fit=long_fit())]))
    reports = [next(stream).progress for _ in range(4)]
    fractions = [report.fraction for report in reports]
    assert fractions == sorted(fractions) and 0 < fractions[-1] < 1
    assert all(report.stage for report in reports)
    stream.cancel()
    assert_stopped_without_a_trace(server)


def test_a_backtest_takes_a_turn_and_can_be_cancelled(server):
    slow = long_fit()
    request = pb.BacktestRequest(target="y", chunk=slow.table, options=slow.options)
    request.options.time = "x0"
    stream = server.api.Backtest(iter([request]))
    server.await_metric(RUNNING, 1)
    next(event for event in stream if event.progress.fraction > 0)
    stream.cancel()
    assert_stopped_without_a_trace(server)


def test_a_deadline_stops_the_fit(server):
    with pytest.raises(grpc.RpcError) as caught:
        server.api.Fit(long_fit(), timeout=3)
    assert caught.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    assert_stopped_without_a_trace(server)


def test_a_dropped_client_stops_the_fit(server):
    running = start_long_fit(server)
    server.channels.pop().close()
    assert_stopped_without_a_trace(server)
    assert running.done()


def test_an_upload_that_is_cut_off_is_not_fitted(server):
    cut = threading.Event()

    def parts():
        yield pb.FitStreamRequest(fit={"name": "m", "target": "y", "table": signs()})
        cut.wait()

    stream = server.api.FitStream(parts())
    wait_until(lambda: server.metrics()["gpserve_call_bytes"] > 0)
    stream.cancel()
    cut.set()
    assert_stopped_without_a_trace(server)
    assert server.events("fit_started") == []


def test_a_time_budget_gives_a_model(server):
    request = pb.FitRequest()
    request.CopyFrom(long_fit())
    request.options.time_budget_seconds = 1
    info = server.api.Fit(request).model
    assert info.options.anchors < request.options.anchors
    assert info.held_out_loss < info.baseline_loss + 0.01


def test_the_queue_is_bounded_and_in_order_and_predictions_pass_it(server):
    fit(server.api)
    running, waiting = start_long_fit(server), []
    for _ in range(2):
        request = pb.FitRequest(name="m", target="y", table=signs())
        waiting.append(server.api.raw.Fit.future(request))
        server.await_metric(WAITING, len(waiting))
    with refused("RESOURCE_EXHAUSTED", "OVERLOADED", "--max-waiting-fits"):
        fit(server.api)
    assert predict(server.api).model.version == 1
    running.cancel()
    assert [future.result().model.version for future in waiting] == [2, 3]


def test_a_cancelled_fit_leaves_the_queue(server):
    running = start_long_fit(server)
    waiting = server.api.raw.Fit.future(pb.FitRequest(name="m", target="y", table=signs()))
    server.await_metric(WAITING, 1)
    waiting.cancel()
    server.await_metric(WAITING, 0)
    running.cancel()
    assert fit(server.api, "other").version == 1
    assert list(inventory(server.api)) == ["other"]


def test_a_fits_threads_have_a_lower_priority_than_the_rest(server):
    def lowered():
        count = -1  # One thread always is, to compare live traffic.
        for thread in Path(f"/proc/{server.process.pid}/task").iterdir():
            try:
                count += os.getpriority(os.PRIO_PROCESS, int(thread.name)) > normal
            except ProcessLookupError:
                continue
        return count

    normal = os.getpriority(os.PRIO_PROCESS, server.process.pid)
    wait_until(lambda: lowered() == 0)
    running = start_long_fit(server)
    wait_until(lambda: lowered() == 2)
    running.cancel()
    wait_until(lambda: lowered() == 0)
