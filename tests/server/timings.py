"""Times what an operator is promised:  cd tests && /usr/bin/python3 -m server.timings"""

import json
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from support import METRICS, ROOT, Server, pb, wait_until
from support.cases import long_fit

MCYCLE = ROOT / "docs/examples/mcycle.csv"
PENGUINS = ROOT / "docs/examples/penguins.csv"


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def bench(server, title, *arguments):
    flags = ["--json", "--seconds", 3, "--concurrency", 1]
    found = json.loads(server.cli("bench", *arguments, *flags).stdout)
    print(f"{title}: p50 {found['p50_us']:.0f} us, p99 {found['p99_us']:.0f} us")


def latency(server):
    bench(server, "empty call", "--rpc", "health")
    bench(server, "one row, classifier", "penguins", PENGUINS)
    bench(server, "one row, density", "mcycle", MCYCLE)
    running = server.api.raw.Fit.future(long_fit())
    server.await_metric("gpserve_fits_running", 1)
    bench(server, "1,000 single rows a second during a fit", "mcycle", MCYCLE, "--rate", 1000)
    assert running.cancel()
    server.await_metric("gpserve_fits_running", 0)


def cancelling(server):
    delays = []
    for fraction in [0, 0.1, 0.3, 0.5, 0.7]:
        stream = server.api.FitStream(iter([pb.FitStreamRequest(fit=long_fit())]))
        next(report for report in stream if report.progress.fraction > fraction)
        stream.cancel()
        delays.append(seconds(lambda: server.await_metric("gpserve_fits_running", 0)))
    print(f"from a cancel to the end of the fit, worst of {len(delays)}: {max(delays):.3f} s")


def start_up(server):
    models = server.store / "models"
    for copy in range(998):
        shutil.copytree(models / "mcycle", models / f"copy{copy}")
    starts = [seconds(lambda: server.restart().api.Check()) for _ in range(5)]
    print(f"from a restart with 1,000 models to SERVING: {statistics.median(starts):.3f} s")
    wait_until(lambda: server.events("store_checked"))
    print(f"listing them: {seconds(lambda: server.api.ListModels(page_size=1000)):.3f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store, Server(Path(store), *METRICS) as timed:
        timed.cli("fit", "mcycle", MCYCLE, "--target", "accel")
        timed.cli("fit", "penguins", PENGUINS, "--target", "species")
        for measure in [latency, cancelling, start_up]:
            measure(timed)
