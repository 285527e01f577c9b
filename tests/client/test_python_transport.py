"""The Python client beside servers that restart, freeze, are busy or want a token."""

import functools
import pickle
import signal
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from pythons import run, start
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr
from support import METRICS, wait_until

import gpserve
from gpserve.channels import is_loopback
from gpserve.sklearn import Classifier

X = np.linspace(-2, 2, 40)
SIGNS = {"x": X, "y": X > 0}
MANY = {"x": np.tile(X, 5_000)}  # Each batch is well beyond what gRPC would retry.
TOKEN = "never-print-this-token"
SLOW = """
    import numpy as np
    x = np.random.default_rng(0).normal(size=(5, 100_000))
    rows = {f"x{at}": column for at, column in enumerate(x)} | {"y": np.sin(3 * x).sum(axis=0) > 0}
"""


def fit_slowly(client, **options):
    names = {}
    exec(textwrap.dedent(SLOW), names)
    return client.fit("slow", names["rows"], "y", anchors=3000, **options)


def on_each_pause(monkeypatch, action):
    """Runs `action` whenever the client is about to wait and retry."""
    pause = gpserve.transport.time.sleep
    clock = type("Clock", (), {"monotonic": gpserve.transport.time.monotonic})
    clock.sleep = lambda seconds: (action(), pause(seconds))
    monkeypatch.setattr(gpserve.transport, "time", clock)


def test_large_calls_and_changes_outlive_a_restart(client, server, monkeypatch):
    model, one_at_a_time = client.fit("m", SIGNS, "y"), threading.Lock()
    expected = client.predict(model, MANY)

    def revive():
        with one_at_a_time:
            if server.process.poll() is not None:
                server.start()

    on_each_pause(monkeypatch, revive)
    for succeeds in [
        lambda: client.predict(model, MANY).equals(expected),
        lambda: client.drift(model, MANY, raw=True).rows == 200_000,
        lambda: client.fit("m", SIGNS, "y").version == 2,
        lambda: client.delete("m@2") == [2],
    ]:
        server.kill()
        assert succeeds()


def test_a_fit_whose_answer_is_lost_is_stored_once(client, monkeypatch):
    attempt, lost = client._transport.attempt, []

    def lose_the_first(*arguments):
        reply = attempt(*arguments)
        if not lost:
            lost.append(reply)
            raise gpserve.Unavailable("the connection broke")
        return reply

    monkeypatch.setattr(client._transport, "attempt", lose_the_first)
    assert client.fit("m", SIGNS, "y").version == lost[0].version == len(client.versions("m")) == 1


def test_calls_are_shared_among_replicas_and_one_may_go(start_server):
    replicas = [start_server(*METRICS) for _ in range(2)]

    def answered(replica):
        return any(count for name, count in replica.metrics().items() if "PredictProba" in name)

    with gpserve.Client("ipv4:" + ",".join(each.address for each in replicas)) as client:
        model = client.fit("m", SIGNS, "y")
        wait_until(lambda: len(client.predict(model, {"x": 1})) and all(map(answered, replicas)))
        replicas[0].kill()
        assert (client.predict(model, MANY).label == (MANY["x"] > 0)).all()


def test_a_busy_server_is_asked_again(start_server, monkeypatch):
    server = start_server(*METRICS, "--max-running-fits", 1, "--max-waiting-fits", 0)
    with ThreadPoolExecutor(1) as pool, gpserve.Client(server.address) as hog:
        slow = pool.submit(fit_slowly, hog)
        server.await_metric("gpserve_fits_running", 1)
        with pytest.raises(gpserve.Overloaded):
            gpserve.Client(server.address, retry_seconds=0).fit("m", SIGNS, "y")
        on_each_pause(monkeypatch, hog.close)
        assert gpserve.Client(server.address).fit("m", SIGNS, "y").version == 1
        assert slow.exception().code() == grpc.StatusCode.CANCELLED


def test_a_server_that_stays_away_is_named(server):
    server.kill()
    with pytest.raises(gpserve.Unavailable, match=f"no server answers at {server.address}"):
        gpserve.Client(server.address, retry_seconds=0.2).models()


def test_a_timeout_stops_the_fit(start_server):
    server = start_server(*METRICS)
    with pytest.raises(gpserve.DeadlineExceeded):
        fit_slowly(gpserve.Client(server.address, timeout=0.5))
    server.await_metric("gpserve_fits_running", 0)
    assert gpserve.Client(server.address).models() == []


def test_keepalive_ends_a_call_to_a_frozen_server(server):
    hurried = {name: 1000 for name, value in gpserve.channels.OPTIONS.items() if value == 20_000}
    client = gpserve.Client(server.address, retry_seconds=0, timeout=50, channel_options=hurried)
    with pytest.raises(gpserve.Unavailable):
        fit_slowly(client, progress=lambda *_: server.process.send_signal(signal.SIGSTOP))


def test_ctrl_c_cancels_a_fit_even_if_the_traceback_is_kept(start_server):
    server = start_server(*METRICS)
    notebook = """
        import gpserve, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        client = gpserve.Client()
        try:
            client.fit("slow", rows, "y", anchors=3000)
        except KeyboardInterrupt as interrupt:
            kept = interrupt
            print("interrupted")
        input()
        print(client.models())
    """
    with start(SLOW, notebook, GPSERVE_SERVER=server.address) as python:
        server.await_metric("gpserve_fits_running", 1)
        python.send_signal(signal.SIGINT)
        assert python.stdout.readline() == "interrupted\n"
        server.await_metric("gpserve_fits_running", 0)
        assert python.communicate("\n")[0] == "[]\n"


@pytest.mark.parametrize(
    ("expected", "addresses"),
    [
        (True, "localhost localhost:1 127.0.0.2:1 [::1]:1 dns:///localhost:1 unix:/s"),
        (True, "ipv4:127.0.0.1:1,127.0.0.1:2 ipv6:[::1]:1"),
        (False, "a.invalid:1 localhost.invalid:1 127.0.0.1.invalid:1 0.0.0.0:1 [::]:1 xds:///a"),
        (False, "ipv4:127.0.0.1:1,192.0.2.1:1 dns://a.invalid/localhost:1 localhost:1@a.invalid"),
    ],
)
def test_which_addresses_are_loopback(expected, addresses):
    assert [each for each in addresses.split() if is_loopback(each) != expected] == []


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "tokens").write_text(f"write {TOKEN}\n")
    return "--token-file", tmp_path / "tokens"


def test_a_token_goes_in_the_clear_only_to_loopback_or_when_allowed(start_server, tokens):
    address = start_server(*tokens).address
    elsewhere = address.replace("127.0.0.1", "0.0.0.0")  # the same server, by no loopback name
    with pytest.raises(ValueError, match="in the clear.*insecure=True"):
        gpserve.Client(elsewhere, TOKEN)
    assert gpserve.Client(elsewhere, TOKEN, insecure=True).models() == []
    assert gpserve.Client(address, f"{TOKEN}\n").models() == []
    with pytest.raises(gpserve.PermissionDenied):
        gpserve.Client(address).models()


def test_a_token_is_never_printed(server):
    with pytest.raises(ValueError, match="a token is ASCII") as refused:
        gpserve.Client(server.address, f"{TOKEN}\nmore")
    estimator = Classifier(connection={"token": TOKEN})
    pipeline = make_pipeline(estimator)
    shown = [refused.value, gpserve.Client(server.address, TOKEN), estimator, clone(estimator)]
    shown += [pipeline, pipeline.get_params(), estimator_html_repr(pipeline)]
    assert TOKEN not in repr(shown) and "'token'" in repr(estimator)


def test_an_estimator_with_tls_is_cloned(start_server, tokens, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    run(
        *request.split(),
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        key,
        "-out",
        certificate,
    )
    server = start_server(*tokens, "--tls-key", key, "--tls-cert", certificate)
    trust = functools.partial(grpc.ssl_channel_credentials, certificate.read_bytes())
    for credentials in trust(), trust:
        connection = {"server": server.address, "token": TOKEN, "credentials": credentials}
        estimator = Classifier(connection=connection)
        assert cross_val_score(estimator, X[:, None], X > 0, cv=4).mean() > 0.7
    copy = pickle.loads(pickle.dumps(estimator.fit(X[:, None], X > 0)))
    assert copy.predict([[1.5]])
