"""Drives the real programs from Python tests.

with Server(tmp_path / "store") as server:  # or the `server` fixture
    server.cli("fit", "crash", "mcycle.csv", "--target", "accel")
    server.api.ConditionalDensity(model="crash", table=table(times=[20]))
"""

from .api import Api, error_info, pb, table
from .programs import BIN, METRICS, ROOT, Server, failed_start, run_cli, wait_until

__all__ = [
    "BIN",
    "METRICS",
    "ROOT",
    "Api",
    "Server",
    "error_info",
    "failed_start",
    "pb",
    "run_cli",
    "table",
    "wait_until",
]
