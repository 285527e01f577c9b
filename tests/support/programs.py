"""Runs gpserve-server and gpserve from $GPSERVE_BIN, or else from build/bin."""

import http.client
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc

from .api import ROOT, Api

BIN = Path(os.environ.get("GPSERVE_BIN", ROOT / "build/bin")).resolve()
METRICS = ("--metrics-listen", "127.0.0.1:0")
HTTP = ("--http-listen", "127.0.0.1:0")
# A wrapper under which the modes of files count, even for root.
AS_ORDINARY_USER = (
    ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
)
CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
]


def wait_until(condition, seconds=60):
    """Returns the first true value of `condition()`. The limit is only there to end a hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.005)
    return value


def environment(extra):
    """This process's environment without the user's gpserve and AWS settings, plus `extra`."""
    theirs = ("GPSERVE_", "AWS_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    return kept | (extra or {})


def run_cli(*arguments, check=True, env=None, **options):
    """Runs gpserve and returns the CompletedProcess. `options` go to subprocess.run."""
    options = {"capture_output": True, "text": True, "timeout": 300} | options
    command = [BIN / "gpserve", *map(str, arguments)]
    result = subprocess.run(command, env=environment(env), check=False, **options)
    assert not check or result.returncode == 0, result.stderr
    return result


def failed_start(*arguments, env=None, wrapper=()):
    """Runs a server that must refuse to start, and returns what it said."""
    command = [*wrapper, BIN / "gpserve-server", *map(str, arguments)]
    result = subprocess.run(
        command, env=environment(env), capture_output=True, text=True, timeout=60, check=False
    )
    assert result.returncode == 1, result.stderr
    return result.stderr


def install_python_client(folder):
    """Returns a folder into which pip has installed the client, from a copy of its sources."""
    checkout, site = folder / "checkout", folder / "site"
    for part in ("client/python", "proto"):
        shutil.copytree(ROOT / part, checkout / part)
    offline = ["--no-build-isolation", "--no-deps", "--no-index", "--quiet"]
    pip = [sys.executable, "-m", "pip", "install", *offline, "--target", site]
    subprocess.run([*pip, checkout / "client/python"], check=True)
    return site


class Server:
    """A real server on a free loopback port, which it keeps across restarts.

    `store` is a folder or an s3.Bucket.
    `wrapper` is a command that runs the server by exec, such as ["prlimit", "--fsize=1000"].
    """

    def __init__(self, store, *flags, env=None, wrapper=(), host="127.0.0.1"):
        self.store = Path(store) if isinstance(store, str) else store
        self.flags = [str(flag) for flag in flags]
        self.env = getattr(store, "env", {}) | (env or {})
        self.wrapper = wrapper
        self.address = "127.0.0.1:0"
        self.process = None
        self.channels = []
        self.host = host
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def start(self):
        """Returns once the server is serving. `api` is then a plain connection to it."""
        command = [*self.wrapper, BIN / "gpserve-server", "--log-format", "json", *self.flags]
        command += ["--listen", self.address.replace("127.0.0.1", self.host)]
        command += ["--store", str(self.store)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=environment(self.env))
        wait_until(lambda: self.events("serving") or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        self.serving = self.events("serving")[0]
        self.address = self.serving["address"].replace(self.host, "127.0.0.1")
        self.api = self.connect()
        return self

    def connect(self, token=None, credentials=None, address=None, options=()):
        """A new connection, over TLS if there are `credentials`."""
        address, options = address or self.address, [*CHANNEL_OPTIONS, *options]
        if credentials:
            self.channels.append(grpc.secure_channel(address, credentials, options))
        else:
            self.channels.append(grpc.insecure_channel(address, options))
        return Api(self.channels[-1], token)

    def cli(self, *arguments, env=None, **options):
        """run_cli against this server."""
        return run_cli(*arguments, env={"GPSERVE_SERVER": self.address} | (env or {}), **options)

    def metrics(self):
        """{name with labels: value}, from a server with the flags METRICS."""
        connection = http.client.HTTPConnection(self.serving["metrics"], timeout=60)
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
        connection.close()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def await_metric(self, name, value):
        wait_until(lambda: self.metrics()[name] == value)

    def log(self):
        return self._log.read_text(errors="replace")

    def events(self, name):
        """The log records of one kind, since the last start."""
        whole_lines = self.log().split("\n")[:-1]
        records = (json.loads(line) for line in whole_lines if line.startswith("{"))
        return [record for record in records if record["event"] == name]

    def stop(self, how=signal.SIGTERM):
        """Sends a signal and returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(timeout=60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        """kill -9, then start."""
        self.kill()
        self._close_channels()
        return self.start()

    def close(self):
        """Ends the server, and fails if it had crashed or a sanitizer had complained."""
        self._close_channels()
        status = self.stop(signal.SIGKILL) if self.process else 0
        log = self.log() if self.process else ""
        self._folder.cleanup()
        assert status in (0, -signal.SIGKILL) and "Sanitizer" not in log, log

    def _close_channels(self):
        while self.channels:
            self.channels.pop().close()
