"""Slow, huge, nested and malformed requests; deadlines, overload and the drain."""

import json
import select
import socket
import subprocess
import threading

import pytest
from google.protobuf.json_format import MessageToDict
from support import METRICS, pb, wait_until
from support.cases import fit, inventory, long_fit, signs
from support.programs import HTTP
from support.web import Web, as_rows, assert_refused, head, receive

PATH = "/v1/PredictProba"
BODY = b'{"model": "m", "rows": [{"x": 1}]}'
SIZED = f"Content-Length: {len(BODY)}"
LIVE = head("/v2/health/live", method="GET")


def exchange(web, data):
    with web.socket() as connection:
        connection.sendall(data)
        return receive(connection)


def test_one_connection_takes_every_kind_of_request_in_turn(site):
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in [BODY[:9], BODY[9:], b""])
    with site.web.socket() as connection:
        connection.sendall(head(PATH, "Transfer-Encoding: chunked") + chunks)
        chunked = receive(connection).json
        connection.sendall(head(PATH, SIZED, "Expect: 100-continue"))
        assert connection.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(BODY)
        assert receive(connection).json == chunked
        assert chunked["rows"][0]["label"] == "plus"
        last = head(PATH, SIZED, "Connection: close") + BODY
        connection.sendall(head("/v2", method="HEAD") + LIVE + last)
        pipelined = connection.makefile("rb").read()
    assert pipelined.count(b"HTTP/1.1 200 OK") == 3
    assert b"extensions" not in pipelined


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
        (head(PATH, "Content-Length: -1"), 400),
        (head(PATH, "Content-Length: 2", "Content-Length: 3"), 400),
        (head(PATH, SIZED, "Transfer-Encoding: chunked"), 400),
        (head(PATH, "Transfer-Encoding: gzip") + LIVE, 400),
        (head(PATH, "Transfer-Encoding: chunked") + b"zz\r\n", 400),
        (head(PATH, "Transfer-Encoding: chunked") + b"1;" + b"a" * 99_000, 431),
        (head(PATH, "Transfer-Encoding: chunked") + b"fffffffff\r\n", 413),
        (head(PATH, "Content-Length: 99000000000", "Expect: 100-continue"), 413),
        (head(PATH, "Cookie: " + "a" * 20_000), 431),
        (head(PATH, SIZED, "Content-Encoding: gzip") + BODY, 415),
        (head(PATH, SIZED, "Request-Timeout: soon") + BODY, 400),
        (head("/nowhere", f"Content-Length: {len(LIVE)}") + LIVE, 404),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_bad_request_is_refused_and_ends_its_connection(site, data, status):
    with site.web.socket() as connection:
        connection.sendall(data)
        assert receive(connection).status == status
        assert connection.recv(1) == b""


@pytest.mark.parametrize("path", [PATH, "/v2/models/m/infer"])
def test_deep_nesting_is_refused(site, path):
    body = b'{"table": ' + b'{"a": [' * 1_000_000
    assert_refused(site.web.send("POST", path, body), 400, "INVALID_ARGUMENT", "nested")


def test_slow_and_stalled_requests_time_out(site):
    starts = [head(PATH)[:-2] + b"X-Slow: ", head(PATH, "Content-Length: 9999")]
    dribbling = [site.web.socket() for _ in starts]
    for connection, start in zip(dribbling, starts, strict=True):
        connection.sendall(start)
    with site.web.socket() as stalled:
        stalled.sendall(head(PATH, "Content-Length: 9000000") + b" " * 8_000_000)
        for _ in range(600):
            for connection in select.select(dribbling, [], [], 0.1)[0]:
                with connection:
                    assert_refused(receive(connection), 408, "DEADLINE_EXCEEDED")
                dribbling.remove(connection)
            for connection in dribbling:
                connection.sendall(b" ")
            if not dribbling:
                break
        assert not dribbling
        assert receive(stalled).status == 408
    site.await_metric("gpserve_call_bytes", 0)


def test_a_client_that_does_not_read_its_reply_is_dropped(site):
    body = json.dumps({"model": "line", "rows": [{"x": 0}], "samples": 600_000}).encode()
    with site.web.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.sendall(head("/v1/ConditionalDensity", f"Content-Length: {len(body)}") + body)
        assert connection.recv(12) == b"HTTP/1.1 200"
        assert site.metrics()["gpserve_call_bytes"] > 10_000_000
        site.await_metric("gpserve_call_bytes", 0)


def test_sizes_and_memory_are_limited(start_server):
    server = start_server(*HTTP, "--max-message-mb", 2, "--memory-mb", 128)
    fit(server.api, rows=signs(labels=("a" * 9000, "b" * 9000)))
    send, many = Web(server).send, 300_000
    assert_refused(send("POST", PATH, b" " * 2**22), 413, "LIMIT_EXCEEDED", "--max-message-mb")
    for path, body in [
        (PATH, {"model": "m", "rows": [{}] * many + [dict.fromkeys(map(str, range(5000)))]}),
        (PATH, {"model": "m", "table": {"columns": [{}] * many}}),
        (PATH, {"model": "m", "rows": [{"x": 0}] * 300}),
        (PATH, b"{" + b"\n" * 2_000_000 + b"?"),
        ("/v2/models/m/infer", {"inputs": [[]] * many}),
    ]:
        assert_refused(send("POST", path, body), 413, "LIMIT_EXCEEDED", "--memory-mb")


def test_idle_and_slow_connections_give_way_to_a_caller(start_server):
    web = Web(start_server(*HTTP, "--max-http-connections", 4))
    idle = [web.socket() for _ in range(20)]
    idle[-1].sendall(b"POST /v1/")
    assert web.call("ListModels") == {}
    assert idle[0].recv(1) == b""
    for connection in idle:
        connection.close()


def test_both_ports_share_the_limits_and_the_metrics(start_server):
    server = start_server(*HTTP, *METRICS, "--max-calls", 1)
    web, release = Web(server), threading.Event()
    fit(server.api)

    def stalled():
        yield pb.EvaluateStreamRequest(model="m", chunk=signs())
        release.wait(60)

    held = server.api.raw.EvaluateStream.future(stalled())
    server.await_metric("gpserve_calls_in_progress", 1)
    for path in [PATH, "/v2/models/m/infer"]:
        reply = web.send("POST", path, BODY)
        assert_refused(reply, 429, "OVERLOADED", "--max-calls")
        assert reply.headers["Retry-After"] == "1"
    assert web.ok("/v2/health/ready")
    web.call("Fit", name="m", target="y", rows=as_rows(signs()))
    release.set()
    held.result()
    metrics = server.metrics()
    assert metrics['gpserve_calls_total{code="OK",method="Fit"}'] == 2
    assert metrics['gpserve_calls_total{code="RESOURCE_EXHAUSTED",method="ModelInfer"}'] == 1


def test_a_deadline_or_a_closed_connection_stops_a_fit(start_server):
    server = start_server(*HTTP, *METRICS)
    web, body = Web(server), json.dumps(MessageToDict(long_fit())).encode()
    with web.socket() as connection:
        connection.sendall(head("/v1/Fit", f"Content-Length: {len(body)}") + body)
        server.await_metric("gpserve_fits_running", 1)
        waiting = {"name": "m", "target": "y", "rows": as_rows(signs())}
        reply = web.send("POST", "/v1/Fit", waiting, {"Request-Timeout": "0.2"})
        assert_refused(reply, 504, "DEADLINE_EXCEEDED")
    server.await_metric("gpserve_fits_running", 0)
    assert inventory(server.api) == {}


def test_a_deadline_stops_a_read(site):
    asked = {"model": "line", "rows": [{"x": 0}] * 20_000, "gridPoints": 50, "band": 0.9}
    reply = site.web.send("POST", "/v1/ConditionalDensity", asked, {"Request-Timeout": "0.2"})
    assert_refused(reply, 504, "DEADLINE_EXCEEDED")
    site.await_metric("gpserve_calls_in_progress", 0)


def test_a_drain_finishes_a_request_and_sends_clients_away(start_server):
    server = start_server(*HTTP, *METRICS, "--drain-timeout", 600)
    fit(server.api)
    web = Web(server)
    with web.socket() as connection:
        connection.sendall(head(PATH, SIZED))
        server.await_metric("gpserve_calls_in_progress", 1)
        server.process.terminate()
        wait_until(lambda: server.events("draining"))
        assert web.send("GET", "/v2/health/ready").status == 503
        assert exchange(web, LIVE).headers["Connection"] == "close"
        connection.sendall(BODY)
        assert receive(connection).status == 200
    assert server.process.wait(60) == 0


def test_an_old_connection_is_asked_to_close(start_server):
    with Web(start_server(*HTTP, "--max-connection-age", 0.1)).socket() as connection:
        wait_until(lambda: connection.sendall(LIVE) or receive(connection).headers["Connection"])
        assert connection.recv(1) == b""


def test_a_socket_file_is_served_again_after_a_crash(start_server, tmp_path):
    start_server("--http-listen", f"unix:{tmp_path}/http").restart()
    curl = [
        "curl",
        "--noproxy",
        "*",
        "--unix-socket",
        tmp_path / "http",
        "localhost/v2/health/live",
    ]
    assert subprocess.check_output(curl, timeout=60) == b'{"live":true}'
