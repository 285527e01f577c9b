"""Times scoring through Spark, on one worker and on two, beside the library.

source deploy/environment && cd tests
PYTHONPATH=../client/python "$GPSERVE_CACHE/cluster/bin/python" -m benchmarks.scale [ROWS]

It needs `deploy/install cluster`, and the build that tests/run makes.
"""

import collections
import contextlib
import json
import subprocess
import sys
import time

import pandas as pd
import psutil
from pyspark.sql import functions
from support import BIN

import gpserve
from cluster import clusters
from gpserve.spark import transform

from .interfaces import generate

TRAINING_ROWS = 2500  # as in model_benchmark.cc


def library_microseconds(task):
    """For each row of a batch as large as Spark's, on another draw of the same table."""
    flags = [f"--benchmark_filter=predict/{task}/rows:10000$", "--benchmark_format=json"]
    (run,) = json.loads(subprocess.check_output([BIN / "model_benchmark", *flags]))["benchmarks"]
    return 1e6 / run["items_per_second"]


def cpu_seconds(folder):
    """So far, by kind of process. The engines are nobody's children, but name the folder."""
    ours, used = psutil.Process().children(recursive=True), collections.Counter()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            if process in ours:
                kind = "JVM" if process.name() == "java" else "Python"
            elif process.name() == "gpserve-server" and str(folder) in " ".join(process.cmdline()):
                kind = "engine"
            else:
                continue
            used[kind] += sum(process.cpu_times()[:2])
    return used


def measure(spark, folder, model, rows, workers):
    """Microseconds for each row. A worker has one core, so each partition keeps one busy."""
    columns = [(2 * functions.rand(j) - 1).alias(f"x{j}") for j in range(10)]
    scored = transform(spark.range(0, rows, 1, workers).select(columns), model)
    before, start = cpu_seconds(folder), time.perf_counter()
    scored.write.format("noop").mode("overwrite").save()
    wall, used = time.perf_counter() - start, cpu_seconds(folder) - before
    return pd.Series({**used, "CPU": used.total(), "wall": wall}) * 1e6 / rows


def main(rows):
    with clusters.environment() as folder, clusters.spark_cluster(folder) as spark:
        local = gpserve.local()
        for task in "classify", "density":
            model = local.export(local.fit(task, generate(task, TRAINING_ROWS), "y"))
            for _ in range(2):  # The engines load, and the JVMs take this long to compile.
                measure(spark, folder, model, rows, 2)
            runs = pd.DataFrame({n: measure(spark, folder, model, rows, n) for n in (1, 2)}).T
            runs["library"] = library_microseconds(task)
            runs["share of its rate"] = runs.library / runs.CPU
            runs["speed-up"] = runs.wall[1] / runs.wall
            print(f"{task}: microseconds for each of {rows:,} rows")
            print(runs.rename_axis(columns="workers").round(2).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3_000_000)
