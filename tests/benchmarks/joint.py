"""Scores several targets against a known truth, and the intervals of totals on generated panels.

cd tests && /usr/bin/python3 -m benchmarks.joint [dependence] [totals]
"""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from support import Server

PANELS = 20
# The standard deviations of a week's shock, a shop's effect and a step of the level; noise has 1.
SHOCKS = {
    "weeks and shops": (0.7, 1, 0),
    "shops only": (0, 1, 0),
    "wandering level": (0.4, 1, 0.2),
    "skewed counts": (0.7, 1, 0),
}


def log_normal(z, sd):
    return -((z / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def dependent(law, rows, seed):
    """Returns rows whose b depends on the error of a, and their mean true log loss."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (3, rows))
    first, second = random.normal(size=(2, rows))
    side = random.choice([-1, 1], rows)
    if law == "curved":
        second = first**2 + second / 2
        log = log_normal(first, 1) + log_normal(second - first**2, 0.5)
    elif law == "two branches":
        second = first + 1.5 * side + 0.4 * second
        modes = [log_normal(second - first - at, 0.4) for at in (-1.5, 1.5)]
        log = log_normal(first, 1) + np.logaddexp(*modes) - np.log(2)
    else:
        first, second = side + 0.4 * first, 0.5 * second - side
        modes = [log_normal(first - at, 0.4) + log_normal(second + at, 0.5) for at in (-1, 1)]
        log = np.logaddexp(*modes) - np.log(2)
    targets = {"a": 2 * np.sin(2 * x[0]) + x[1] + first, "b": x[0] * x[1] + second}
    return pd.DataFrame({"x1": x[0], "x2": x[1], "x3": x[2], **targets}), -log.mean()


def panel(kind, seed, weeks=70, shops=15):
    random = np.random.default_rng(seed)
    of_week, of_shop, of_step = SHOCKS[kind]
    week, shop = np.divmod(np.arange(weeks * shops), shops)
    price = random.normal(size=len(week))
    shared = random.normal(0, of_week, weeks) + random.normal(0, of_step, weeks).cumsum()
    y = (
        shared[week]
        + random.normal(0, of_shop, shops)[shop]
        - price
        + random.normal(size=len(week))
    )
    if kind == "skewed counts":
        y = random.poisson(np.exp(3 + y / 3))
    return pd.DataFrame({"week": week, "shop": [f"s{k}" for k in shop], "price": price, "y": y})


def ask(server, command, rows, *flags):
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(file := Path(folder) / "rows.csv", index=False)
        return io.StringIO(server.cli(command, "m", file, *flags).stdout)


def dependence(server):
    for law in "curved", "two branches", "two clusters":
        test, truth = dependent(law, 4000, 0)
        for rows in 500, 2000, 8000:
            ask(server, "fit", dependent(law, rows, rows)[0], "--target", "a", "--target", "b")
            loss = -pd.read_csv(ask(server, "density", test)).log_density.mean()
            print(f"{law}, {rows} rows: {loss - truth:.3f} nats behind the truth", flush=True)


def covered(server, rows, by, target="y"):
    """Whether each total lies within its 90% interval."""
    totals = pd.read_csv(ask(server, "density", rows, "--total-by", by), index_col=by)
    return rows.groupby(by)[target].sum()[totals.index].between(totals.q05, totals.q95)


def totals(server):
    for kind in SHOCKS:
        shares = []
        for seed in range(PANELS):
            rows = panel(kind, seed)
            past, later = rows[rows.week < 60], rows[rows.week >= 60]
            ask(server, "fit", past, "--target", "y", "--time", "week", "--group", "shop")
            shares.append([covered(server, later, by).mean() for by in ("week", "shop")])
        by_week, by_shop = np.mean(shares, axis=0)
        print(f"{kind}: {by_week:.1%} by week, {by_shop:.1%} by shop", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store, Server(store) as server:
        for part in dependence, totals:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(server)
