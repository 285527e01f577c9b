"""The server's metrics say when live rows are unlike the training table."""

import random

from support import METRICS, table

ODD_NAME = 'price "net"\n{x}'


def rows(count, rise=1.0, seed=0):
    generator = random.Random(seed)
    prices = [generator.uniform(20, 100) * rise for _ in range(count)]
    return {ODD_NAME: prices, "noise": [generator.random() for _ in prices]}


def gauges(server, name):
    return {key: value for key, value in server.metrics().items() if key.startswith(name + "{")}


def test_a_rise_in_prices_is_seen_and_then_forgotten(start_server):
    server = start_server(*METRICS)
    training = rows(1500)
    training["y"] = [
        "ab"[price + 30 * noise > 75] for price, noise in zip(*training.values(), strict=True)
    ]
    server.api.Fit(name="m", target="y", table=table(**training))
    server.cli("plot", "m")
    assert not gauges(server, "gpserve_drifted")

    def drifted_after(count, rise):
        for seed in range(1, 11):
            server.api.PredictProba(model="m", table=table(**rows(count // 10, rise, seed)))
        return server.metrics()['gpserve_drifted{model="m",version="1"}']

    assert drifted_after(500, 1) == 0
    assert drifted_after(30_000, 1.3) == 1
    assert list(gauges(server, "gpserve_drift_rows").values()) == [1000]
    columns = gauges(server, "gpserve_column_drifted")
    assert len(columns) == 2
    assert all(value == ("price" in labels) for labels, value in columns.items())
    assert drifted_after(1000, 1) == 0

    server.api.DeleteModel(model="m")
    assert not gauges(server, "gpserve_drifted")


def test_only_so_many_versions_are_watched(start_server):
    server = start_server(*METRICS)
    training = table(x=list(range(20)), y=["a"] * 10 + ["b"] * 10)
    for _ in range(20):
        server.api.Fit(name="m", target="y", table=training, options={"kernel": "KERNEL_SE"})
        server.api.PredictProba(model="m", table=training)
    assert len(gauges(server, "gpserve_drifted")) == 16
