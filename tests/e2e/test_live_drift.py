"""The server's metrics say when live rows are unlike the training table."""

import random

import pytest
from support import METRICS, table, wait_until

ODD_NAME = 'price "net" {x}'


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

    def await_verdict(count, rise, drifted):
        for seed in range(1, 11):
            server.api.PredictProba(model="m", table=table(**rows(count // 10, rise, seed)))
        wanted = {
            'gpserve_drifted{model="m",version="1"}': drifted,
            'gpserve_drift_rows{model="m",version="1"}': min(count, 1000),
            'gpserve_column_drifted{column="noise",model="m",version="1"}': 0,
            r'gpserve_column_drifted{column="price \"net\" {x}",model="m",version="1"}': drifted,
        }
        wait_until(lambda: wanted.items() <= server.metrics().items())

    await_verdict(500, 1, drifted=0)
    await_verdict(30_000, 1.3, drifted=1)
    await_verdict(1000, 1, drifted=0)

    server.api.DeleteModel(model="m")
    assert not gauges(server, "gpserve_drifted")


def test_only_so_many_versions_are_watched(start_server):
    server = start_server(*METRICS)
    training = table(x=list(range(20)), y=["a"] * 10 + ["b"] * 10)
    for _ in range(20):
        server.api.Fit(name="m", target="y", table=training, options={"kernel": "KERNEL_SE"})
        server.api.PredictProba(model="m", table=training)
    latest = {f'gpserve_drifted{{model="m",version="{version}"}}' for version in range(5, 21)}
    wait_until(lambda: set(gauges(server, "gpserve_drifted")) == latest)


@pytest.mark.parametrize("names", [["x" * 200 + "a", "x" * 200 + "b"], ["x\ny", "x\x01y"]])
def test_columns_whose_labels_would_be_alike_have_a_series_each(start_server, names):
    server = start_server(*METRICS)
    price, noise = rows(400).values()
    y = ["ab"[a + 60 * b > 90] for a, b in zip(price, noise, strict=True)]
    server.api.Fit(name="m", target="y", table=table(**{names[0]: price, names[1]: noise}, y=y))
    server.api.PredictProba(
        model="m", table=table(**dict(zip(names, rows(400, 2).values(), strict=True)))
    )
    columns = wait_until(lambda: gauges(server, "gpserve_column_drifted"))
    assert sorted(columns.values()) == [0, 1]
    assert max(map(len, columns)) < 200
