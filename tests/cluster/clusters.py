"""Real clusters of two worker processes, which listen only on loopback."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import psutil
from support import BIN, ROOT, wait_until

LOOPBACK = "127.0.0.1"


@contextlib.contextmanager
def environment():
    """What workers inherit. Gives their temporary folder, in which the engines keep theirs."""
    with tempfile.TemporaryDirectory(prefix="cluster-") as folder:
        variables = {
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT / "client/python"),
            "TMPDIR": folder,
            "JAVA_HOME": f"{sys.prefix}/lib/jvm",
            "PYSPARK_PYTHON": sys.executable,
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_LOCAL_HOSTNAME": LOOPBACK,
            "MLFLOW_DISABLE_TELEMETRY": "true",
        }
        with mock.patch.dict(os.environ, variables):
            yield Path(folder)


@contextlib.contextmanager
def spark_cluster(folder, java_options=""):
    """Its master and workers each have a web page, which no setting turns off."""
    import pyspark

    home = folder / "spark"  # Workers write under Spark's home.
    home.mkdir()
    for part in "bin", "jars", "python":
        (home / part).symlink_to(Path(pyspark.__file__).with_name(part))
    (core,) = (home / "jars").glob("spark-core_*")
    os.environ["SPARK_HOME"] = str(home)
    os.environ["SPARK_SCALA_VERSION"] = core.name.removeprefix("spark-core_").partition("-")[0]
    java_options += f" -XX:+UseSerialGC -Djava.io.tmpdir={folder}"
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.driver.extraJavaOptions": java_options,
        "spark.executor.extraJavaOptions": java_options,
        "spark.sql.shuffle.partitions": "4",
        "spark.sql.session.timeZone": "Asia/Tokyo",  # so that a slip from UTC shows
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    with pyspark.sql.SparkSession.builder.config(map=settings).getOrCreate() as spark:
        await_executors(spark)
        yield spark


def await_executors(spark):
    tracker = spark.sparkContext._jsc.sc().statusTracker()
    wait_until(lambda: len(tracker.getExecutorInfos()) == 3, 180)  # The driver is one.


def executors():
    """The processes of Spark's executors that this one started."""
    found = []
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if "--executor-id" in child.cmdline():
                found.append(child)
    return found


@contextlib.contextmanager
def dask_cluster():
    import dask
    from distributed import Client, LocalCluster

    no_pages = {f"distributed.{node}.http.routes": [] for node in ("scheduler", "worker")}
    with (
        dask.config.set(no_pages),
        LocalCluster(
            n_workers=2, threads_per_worker=1, host=LOOPBACK, dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def listening_hosts():
    """Where this process and those that it started accept connections."""
    hosts = set()
    for process in psutil.Process(), *psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            sockets = process.net_connections()
            hosts |= {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    return {host.removeprefix("::ffff:") for host in hosts}
