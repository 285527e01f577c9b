"""What the tests of the command line, the clients and the manual share."""

import csv
import io
import os
import pty
import shutil
import subprocess
from contextlib import suppress

import pytest

from .programs import BIN, ROOT, environment

EXAMPLES = ROOT / "docs/examples"


def rows_of(result):
    """The CSV that a command printed, as a list of dicts."""
    return list(csv.DictReader(io.StringIO(result.stdout)))


def numbers(rows, column):
    return [float(row[column]) for row in rows]


def write_csv(path, **columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def refusal(result):
    """The message of a command that must have failed, and not by a signal."""
    assert result.returncode in (1, 2), result
    return result.stderr


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def on_terminal(server, *arguments):
    """What gpserve writes, to either stream, when both are a terminal."""
    ours, theirs = pty.openpty()
    command = [BIN / "gpserve", *map(str, arguments), "--server", server.address]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment(None)) as child:
        os.close(theirs)
        written = b""
        with suppress(OSError):  # Linux reports the end of a terminal's output as an error.
            while part := os.read(ours, 1 << 16):
                written += part
    os.close(ours)
    assert child.returncode == 0, written
    return written.decode().replace("\r\n", "\n")
