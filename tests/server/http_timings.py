"""One row against an empty HTTP call:  cd tests && /usr/bin/python3 -m server.http_timings"""

import json
import tempfile
from pathlib import Path

from support import ROOT, Server
from support.programs import HTTP

from benchmarks.interfaces import generate


def tables(folder):
    """Yields a title, a file and its target."""
    yield "penguins", ROOT / "docs/examples/penguins.csv", "species"
    yield "mcycle", ROOT / "docs/examples/mcycle.csv", "accel"
    for rows in [100, 2500, 100_000]:
        for task in ["classify", "density"]:
            generate(task, rows).to_csv(folder / "rows.csv", index=False)
            yield f"{task}, {rows:,} rows", folder / "rows.csv", "y"


def median_us(server, *arguments):
    flags = ["--http", server.serving["http"], "--json", "--seconds", 0.4, "--concurrency", 1]
    return json.loads(server.cli("bench", *arguments, *flags).stdout)["p50_us"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Server(scratch, *HTTP) as timed:
        for title, file, target in tables(Path(scratch)):
            timed.cli("fit", "m", file, "--target", target)
            turns = [
                (median_us(timed, "--rpc", "health"), median_us(timed, "m", file)) for _ in range(7)
            ]
            empty, row = map(min, zip(*turns, strict=True))  # the turns that nothing disturbed
            print(
                f"{title}: {row:.0f} us, empty {empty:.0f} us, {row / empty:.1f} times", flush=True
            )
