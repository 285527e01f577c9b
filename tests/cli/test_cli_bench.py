"""The load tester. A busy machine lengthens latencies, so none has a fixed upper bound."""

import json
import time

import grpc
from support import METRICS
from support.cases import fit, line
from support.programs import HTTP
from support.user import EXAMPLES, refusal, write_csv

ROW = ("m", "x=1", "kind=a")


def stall(recorder, number, seconds):
    def wait(_context):
        if len(recorder.predictions) == number:
            time.sleep(seconds)

    recorder.before_prediction = wait


def test_a_stall_shows_in_every_request_that_it_delayed(recorder):
    stall(recorder, 60, 0.5)
    flags = ["--rate", 200, "--seconds", 1, "--concurrency", 1, "--json"]
    result = recorder.cli("bench", *ROW, *flags, "--max-p99", "100ms", check=False)
    report = json.loads(result.stdout)
    assert (report["requests"], report["errors"]) == (200, 0)
    # One call in 200 stalled, but the 20 that were due next each waited 0.4 s or more.
    assert report["p90_us"] > 380_000
    assert 500_000 <= report["max_us"] <= 1.01e6 * report["seconds"]
    assert "over the limit of 100000 us" in refusal(result)


def test_the_warm_up_is_outside_the_figures(recorder):
    def fail_early(context):
        if 2 <= len(recorder.predictions) <= 11:
            context.abort(grpc.StatusCode.INTERNAL, "cold")

    recorder.before_prediction = fail_early
    flags = ["--rate", 100, "--seconds", 0.5, "--concurrency", 1, "--json"]
    report = json.loads(recorder.cli("bench", *ROW, *flags).stdout)
    assert (report["requests"], report["errors"]) == (50, 0)
    assert len(recorder.predictions) == 61


def test_errors_are_counted_by_code_and_never_retried(recorder):
    def shed(context):
        if len(recorder.predictions) in (20, 30, 40):
            context.abort(grpc.StatusCode.UNAVAILABLE, "busy")

    recorder.before_prediction = shed
    flags = ["--rate", 100, "--seconds", 0.5, "--concurrency", 1, "--json"]
    result = recorder.cli("bench", *ROW, *flags, check=False)
    assert json.loads(result.stdout)["errors_by_code"] == {"UNAVAILABLE": 3}
    assert "3 requests failed" in refusal(result)


def test_it_sends_full_batches_of_the_files_rows_on_several_connections(recorder, tmp_path):
    file = write_csv(tmp_path / "rows.csv", x=[1, 2, 3, 4, 5], kind="abcde")
    flags = ["--rate", 50, "--seconds", 0.2, "--batch", 3, "--concurrency", 3, "--json"]
    report = json.loads(recorder.cli("bench", "m", file, *flags).stdout)
    sent = {"".join(request.table.columns[1].text) for request in recorder.predictions}
    assert sent == {"abc", "ded"}
    assert len(recorder.peers) == 3
    assert round(report["rows_per_second"] * report["seconds"]) == 30


def test_it_loads_a_real_server(examples):
    for arguments in (
        ["crash", EXAMPLES / "mcycle.csv"],
        ["penguins", EXAMPLES / "penguins.csv", "--batch", 10],
        ["--rpc", "health"],
    ):
        printed = examples.cli("bench", *arguments, "--seconds", 0.2).stdout
        assert "0 errors" in printed
        assert "#" in printed


def test_it_loads_the_http_port_and_follows_a_closed_connection(start_server, tmp_path):
    server = start_server(*HTTP, *METRICS, "--max-connection-age", 0.02)
    fit(server.api), fit(server.api, "line", line())
    file = write_csv(tmp_path / "rows.csv", x=[1, "", 3], y=[3, 0, 9])
    flags = ["--http", server.serving["http"], "--rate", 100, "--seconds", 0.5, "--json"]
    for method, arguments in {
        "PredictProba": ["m", "x=1"],
        "ConditionalDensity": ["line", file, "--batch", "010"],
        "Check": ["--rpc", "health"],
    }.items():
        report = json.loads(server.cli("bench", *arguments, *flags, "--concurrency", 2).stdout)
        assert (report["requests"], report["errors"]) == (50, 0)
        rows = round(report["rows_per_second"] * report["seconds"])
        assert rows == (500 if "--batch" in arguments else 50)
        assert server.metrics()[f'gpserve_calls_total{{code="OK",method="{method}"}}'] == 62


def test_http_errors_are_explained(start_server):
    server, guarded = start_server(), start_server(*HTTP, "--max-message-mb", 1)
    fit(server.api)
    too_large = ["m", "x=1", "--batch", 200_000, "--http", guarded.serving["http"]]
    assert "--max-message-mb" in refusal(server.cli("bench", *too_large, check=False))
    not_http = ["--rpc", "health", "--http", server.address]
    assert "--http-listen" in refusal(server.cli("bench", *not_http, check=False))
