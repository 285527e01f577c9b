"""A server of this process's own, on a socket file that only this user can reach."""

import contextlib
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path
from typing import IO, Any

import pandas as pd

from . import files
from .client import Client

PACKAGE = Path(__file__).parent
SHORT_PLAIN_PATH = re.compile(r"[\w/.-]{1,70}", re.ASCII)  # A socket's is a URI of 107 bytes.
LIMITS = ("GPSERVE_THREADS", "GPSERVE_MEMORY_MB")
SECONDS_TO_STOP = 10


def program() -> str | None:
    """The engine in the wheel, or else an installed server."""
    return shutil.which(f"{PACKAGE}/bin/gpserve-server") or shutil.which("gpserve-server")


def local() -> Client:
    """A client of this process's private engine, whose models end with the process."""
    return Client(running().address, retry_seconds=0)


def read(path: files.File, **keywords: Any) -> pd.DataFrame:
    """Client.read, by the private engine, or without one by the default server."""
    with local() if program() and not files.is_parquet(path) else Client() as client:
        return client.read(path, **keywords)


def running() -> "Engine":
    """The engine that all threads share. It starts on first use, and again if it has died."""
    global _engine
    with _lock:
        if _engine is None or not _engine.is_alive():
            if _engine:
                _engine.stop()
            _engine = Engine()
        return _engine


class Engine:
    def __init__(self) -> None:
        server = program()
        if server is None:
            raise FileNotFoundError(
                "this gpserve is the client alone; install the wheel that has the engine, or put "
                "gpserve-server on the PATH"
            )
        scratch = tempfile.gettempdir()
        parent = Path(scratch if SHORT_PLAIN_PATH.fullmatch(scratch) else "/tmp")
        folder = parent / f"gpserve-{secrets.token_hex(8)}"
        self._socket = folder / "socket"
        self.address = f"unix:{self._socket}"
        flags = ["--listen", self.address, "--store", str(folder / "store"), "--log-format", "json"]
        flags += ["--drain-timeout", "0", "--max-waiting-fits", "1000"]

        self._lifeline, keepers_end = socket.socketpair()
        with keepers_end:
            keeper = subprocess.Popen(
                ["/bin/sh", str(PACKAGE / "keeper.sh"), str(folder), server, *flags],
                stdin=keepers_end.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd="/",
                env=_environment(),
                start_new_session=True,  # Ctrl-C is for the fit, and not for the engine.
            )
        assert keeper.stdout and keeper.stderr
        self._output = keeper.stdout
        self.stop = weakref.finalize(self, _stop, self._lifeline, self._output)
        os.set_blocking(self._output.fileno(), False)
        try:
            keeper.wait()
            with keeper.stderr as log:
                _await_serving(log)
        except BaseException:
            self.stop()
            raise

    def is_alive(self) -> bool:
        """The engine writes no output, so there is something to read only once it has ended."""
        try:
            return self.stop.alive and os.read(self._output.fileno(), 1) != b""
        except BlockingIOError:
            return self._socket.exists()

    def disown(self) -> None:
        """Lets go of a parent's engine, which a forked child must neither stop nor keep alive."""
        self.stop.detach()
        self._lifeline.close()
        self._output.close()


def _environment() -> dict[str, str]:
    """Settings that are meant for a real server, such as its ports, must not reach this one."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GPSERVE_")}
    if (share := os.environ.get("OMP_NUM_THREADS", "")).isdigit():  # as joblib gives its workers
        kept["GPSERVE_THREADS"] = share
    return kept | {name: os.environ[name] for name in LIMITS if name in os.environ}


def _await_serving(log: IO[bytes]) -> None:
    said = []
    for line in log:
        with contextlib.suppress(ValueError):
            if json.loads(line).get("event") == "serving":
                return
        said.append(line.decode(errors="replace"))
    raise RuntimeError(f"the engine did not start: {''.join(said).strip()}")


def _stop(lifeline: socket.socket, output: IO[bytes]) -> None:
    """Returns when the keeper has cleared up, and so closed its end."""
    with lifeline, output, contextlib.suppress(OSError):
        lifeline.shutdown(socket.SHUT_WR)
        lifeline.settimeout(SECONDS_TO_STOP)
        lifeline.recv(1)


def _forget_the_parents() -> None:
    global _engine, _lock
    if _engine:
        _engine.disown()
    _engine, _lock = None, threading.Lock()


_engine: Engine | None = None
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents)
