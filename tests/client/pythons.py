"""Other Python processes."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gpserve"
CURRENT = Path(os.environ.get("GPSERVE_CACHE", _CACHE)) / "python/bin/python"
needs_current = pytest.mark.skipif(not CURRENT.exists(), reason="run deploy/install python")


def run(*command, **options):
    """The output of a command that must succeed."""
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=1200, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextlib.contextmanager
def start(*parts, **variables):
    """Runs a script in a session of its own, with pipes to its input and output."""
    with subprocess.Popen(
        [sys.executable, "-u", "-c", "\n".join(map(textwrap.dedent, parts))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        start_new_session=True,
    ) as python:
        try:
            yield python
        finally:
            if python.poll() is None:
                os.killpg(python.pid, signal.SIGKILL)
