import clusters
import numpy as np
import pandas as pd
import pytest

import gpserve


@pytest.fixture(scope="session", autouse=True)
def folder():
    with clusters.environment() as folder:
        yield folder


@pytest.fixture(scope="session")
def spark(folder):
    # The JVM's second compiler costs more than it saves in so short a run.
    with clusters.spark_cluster(folder, "-XX:TieredStopAtLevel=1") as spark:
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 50)
        yield spark


@pytest.fixture(scope="session")
def dask(folder):
    with clusters.dask_cluster() as client:
        yield client


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("GPSERVE_SERVER", server.address)
    with gpserve.Client() as client:
        yield client


@pytest.fixture
def sales():
    random = np.random.default_rng(0)
    price, colour = random.uniform(1, 9, 240), random.choice(["red", "green", "blue"], 240)
    sold = 20 - price + 3 * (colour == "red") + random.normal(size=240)
    size = np.where(sold > 16, "large", "small")
    return pd.DataFrame({"price": price, "colour": colour, "sold": sold, "size": size})


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore::gpserve.FitWarning")
