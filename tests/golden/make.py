"""Fits and saves each golden model that is missing:  cd tests && /usr/bin/python3 -m golden.make

It never replaces a file. A file that a release has shipped must open in every later release, so a
new layout gets new names here and the old files stay.
"""

import json
import tempfile

import numpy as np
from support import Server, table
from support.cases import export, fit

from golden.questions import FOLDER, ask


def many_rows(rows=270):
    """Just enough anchors for the model to carry an estimate of its variance."""
    random = np.random.default_rng(1)
    x, hour = random.normal(size=rows), random.uniform(0, 24, rows)
    kind = random.choice(["a", "b"], rows)
    y = np.where(x + np.sin(hour * np.pi / 12) + random.normal(size=rows) > 0, "yes", "no")
    return table(x=x, kind=kind.tolist(), hour=hour, y=y.tolist()), {"periodic": {"hour": 24}}


def exact(rows=1250):
    """Just enough rows for an exact GP to store its sites instead of its factor."""
    random = np.random.default_rng(5)
    x, noise = random.normal(size=(2, rows))
    options = {"task": "TASK_REGRESS", "anchors": rows, "kernel": "KERNEL_MATERN32"}
    return table(x=x, hour=random.uniform(0, 24, rows), y=np.sin(2 * x) + noise / 5), options


def messy(rows=120):
    """What format 2 added."""
    random = np.random.default_rng(2)
    x, noise = random.normal(size=(2, rows))
    level, hour = random.integers(24, size=rows), random.uniform(0, 24, rows)
    kind = [chr(ord("a") + i) for i in level]
    marked = np.where(np.arange(rows) % 5 == 0, -9999, x)
    small = {"anchors": 8}
    return {
        "rq": (table(x=x, y=np.sin(2 * x) + noise / 5), {"kernel": "KERNEL_RQ", **small}),
        "effects": (table(x=x, kind=kind, y=x + np.sin(level) + noise / 5), small),
        "markers": (table(x=marked, hour=10**hour, y=x + hour / 9 + noise / 5), small),
        "experts": (table(x=x, y=x + 100 * (level % 2) + noise / 5), small),
        "crowded": (table(x=x, y=(hour / 24) ** 6), {"lower_bound": 0, **small}),
        "baseline-density": (table(x=x, y=noise), small),
        "baseline-classes": (table(x=x, y=np.where(noise > 0, "yes", "no").tolist()), small),
    }


def ruled(rows=150):
    """Steps, which trees find better than a GP of few anchors."""
    random = np.random.default_rng(3)
    x, noise = random.normal(size=(2, rows))
    hour = random.uniform(0, 24, rows)
    steps = (x > 0.3) * 1.0 + (hour % 8 > 4) + noise / 4
    level = np.array(["low", "middle", "high"])[np.digitize(steps, [0.5, 1.5])]
    small = {"anchors": 4, "seed": 1}
    return {
        "trees-probit": (table(x=x, hour=hour, y=1.0 * (steps > 1.5)), small),
        "trees-softmax": (table(x=x, hour=hour, y=level.tolist()), small),
        "trees-density": (table(x=x, hour=hour, y=np.exp(steps)), small),
        "trees-regression": (table(x=x, hour=hour, y=steps), {"task": "TASK_REGRESS", **small}),
        "discrete": (table(x=x, y=np.round(np.exp(x / 2) + noise / 2) / 2), small),
    }


def tied(rows=90):
    """Structural models. In these, the hour is a time or an exposure, and the kind a group."""
    random = np.random.default_rng(4)
    x, noise = random.normal(size=(2, rows))
    hour, level = np.arange(1, rows + 1) / 4, random.integers(9, size=rows)
    signal = x + np.sin(level) + hour / 9 + np.sin(hour * np.pi / 2) + noise / 4
    claims = random.poisson(hour * np.exp(x / 2) / 9)
    small = {"anchors": 4}
    by_kind = {"x": x, "kind": [chr(ord("a") + i) for i in level], "hour": hour}
    both = {"group": "kind", "time": "hour", "periodic": {"hour": 4}, **small}
    classes = np.array(["low", "middle", "high"])[np.digitize(signal, [0.5, 2])].tolist()
    exposed = {"exposure": "hour", **small}
    lasted = np.exp(x / 2 + noise / 2)
    return {
        "tied-density": (table(**by_kind, y=np.exp(signal / 2)), both),
        "tied-softmax": (table(**by_kind, y=classes), both),
        "tied-regression": (table(**by_kind, y=signal), {"task": "TASK_REGRESS", **both}),
        "exposed-counts": (table(x=x, hour=hour, y=1.0 * claims), exposed),
        "exposed-amounts": (table(x=x, hour=hour, y=claims * lasted), exposed),
        "censored": (
            table(x=x, alive=1.0 * (lasted > 2), y=np.minimum(lasted, 2)),
            {"censored": "alive", **small},
        ),
        "corrected-mean": (table(x=x, y=np.exp(x + 1.5 * noise)), small),
        "profiled": (table(**by_kind, y=signal), {"time": "hour", "updatable": True, **small}),
    }


def stacked(rows=120):
    """What format 3 added."""
    random = np.random.default_rng(6)
    x, noise = random.normal(size=(2, rows))
    level, hour = random.integers(6, size=rows), random.integers(1, 31, rows)
    kind = [chr(ord("a") + i) for i in level]
    small = {"anchors": 4}
    twice = np.tile(np.arange(rows // 2), 2)[:-9]
    asked_again = np.where(np.arange(rows) < 2, [-1.2, 0.3] * (rows // 2), x)
    tagged = {"x": x, "kind": kind, "hour": hour}
    chance = 1 / (1 + np.exp(-1 - x / 2))
    wild = np.where(np.arange(rows) % 20 == 0, 40, x + noise / 5)
    stay = np.minimum(np.exp(x / 2 + noise / 2), np.where(level % 2, 1, np.inf))
    return {
        "stack-classes": (table(x=x, hour=hour, y=1.0 * (x + noise > 0)), small),
        "stack-density": (table(x=x, hour=hour, y=np.exp(np.sin(2 * x) + noise)), small),
        "far-values": (table(x=np.where(level == 0, 500, x), y=x + noise / 2), small),
        "repeats": (table(x=asked_again[twice], y=np.round(x + noise, 2)[twice]), small),
        "heavy-tailed": (table(x=x, y=wild), {"task": "TASK_REGRESS", **small}),
        "group-noise": (table(**tagged, y=x + noise * 2.0**level), {"group": "kind", **small}),
        "successes": (
            table(x=x, hour=hour, y=1.0 * random.binomial(hour, chance)),
            {"exposure": "hour", **small},
        ),
        "censored-pile": (
            table(x=x, alive=1.0 * (stay > 2), y=np.minimum(stay, 2)),
            {"censored": "alive", **small},
        ),
    }


def few_rows(rows=12):
    """Fewer rows than a blank wants completions. Release 0.2.0 made this one."""
    random = np.random.default_rng(10)
    x, noise = random.normal(size=(2, rows))
    return table(x=x, y=3 * x + noise / 9), {"anchors": 4}


def generalised(rows=200):
    """GPs under an exposure, which is the hour, and under censoring."""
    random = np.random.default_rng(11)
    x, noise = random.normal(size=(2, rows))
    hour, level = random.integers(1, 31, rows), random.integers(2, size=rows)
    ripple = np.sin(3 * x) * (2 * level - 1)
    known = {"x": x, "kind": ["ab"[i] for i in level]}
    lasted = np.exp(ripple + noise / 5)
    exposed = {"exposure": "hour", "anchors": 32, "trees": "TREES_OFF"}
    return {
        "gp-counts": (
            table(**known, hour=hour, y=1.0 * random.poisson(hour * np.exp(ripple) / 3)),
            exposed,
        ),
        "gp-rates": (table(**known, hour=hour, y=hour * lasted), exposed),
        "gp-censored": (
            table(**known, alive=1.0 * (lasted > 2), y=np.minimum(lasted, 2)),
            {"censored": "alive", "anchors": 32},
        ),
    }


def forecasts(rows=240):
    """What format 3 added for later rows. In these, the hour ends before the last that is asked."""
    random = np.random.default_rng(7)
    x, noise = random.normal(size=(2, rows))
    hour, level = np.arange(rows) / 12, random.integers(3, size=rows)
    walk = np.cumsum(random.normal(size=rows)) / 4
    kind = [chr(ord("a") + i) for i in level]
    signal = 2 * np.sin(2 * x) * (level - 1) + walk + np.abs(x) * noise / 3
    timed = {"time": "hour", "anchors": 8}
    return {
        "later-density": (table(x=x, kind=kind, hour=hour, y=signal), {"group": "kind", **timed}),
        "later-classes": (
            table(x=x, kind=kind, hour=hour, y=1.0 * (signal > np.median(signal))),
            timed,
        ),
        "file-order": (table(x=x, y=x + walk + noise / 3), {"anchors": 4}),
    }


def monotone(rows=150):
    """A step and a slope, for trees and splines that keep a direction."""
    random = np.random.default_rng(8)
    x, noise = random.normal(size=(2, rows))
    hour = random.uniform(0, 24, rows)
    signal = 2.0 * (x > 0) * (hour > 9) + x / 3 + noise / 4
    level = np.array(["low", "middle", "high"])[np.digitize(signal, [0, 1])].tolist()
    piled = np.where(np.abs(signal - 2.3) < 0.15, 2.3, np.maximum(signal, 0))
    up = {"monotone": {"x": 1}, "effort": "EFFORT_LOW"}  # DIRECTION_UP
    return {
        "monotone-classes": (table(x=x, hour=hour, y=level), {"monotone_label": "high", **up}),
        "monotone-density": (table(x=x, hour=hour, y=piled), up),
    }


def accurate(rows=500):
    """Text, a projection, and two branches."""
    random = np.random.default_rng(9)
    x, noise = random.normal(size=(2, rows))
    hour, words = random.uniform(0, 24, rows), random.choice(list("abcdefghij"), (rows, 3))
    titles, has_a = [" ".join(row) for row in words], (words == "a").any(axis=1)
    small = {"anchors": 4}
    oblique = 1.0 * (x + hour / 7 > 1.7)
    crossing = np.where(hour > 12, x, -x) + noise / 10
    return {
        "text": (table(x=x, kind=titles, y=x + has_a + noise / 4), {"text": ["kind"], **small}),
        "projected": (table(x=x, hour=hour, y=oblique), small),
        "branches": (table(x=x[:60], y=crossing[:60]), {}),
    }


def kinds():
    random, rows = np.random.default_rng(0), 40
    x, noise = random.normal(size=(2, rows))
    kind, hour = random.choice(["a", "b"], rows), random.uniform(0, 24, rows)
    signal = x + (kind == "b") + 0.5 * np.sin(hour * np.pi / 12) + 0.4 * noise
    x[0] = np.nan
    targets = {
        "two": np.where(signal > 0.5, "yes", "no").tolist(),
        "three": np.array(["low", "middle", "high"])[np.digitize(signal, [0, 1])].tolist(),
        "real": signal,
        "piled": np.maximum(signal - 0.5, 0),
        "counts": np.round(2 * np.abs(signal)),
    }

    def case(target, **options):
        rows = table(x=x, kind=kind.tolist(), hour=hour, y=targets[target])
        return rows, {"periodic": {"hour": 24}, "anchors": 8, **options}

    return {
        "probit-ep": case("two"),
        "logit-laplace": case("two", link="LINK_LOGIT", inference="INFERENCE_LAPLACE"),
        "probit-mcmc": case("two", inference="INFERENCE_MCMC"),
        "softmax-ep": case("three", inputs="INPUTS_POWER"),
        "softmax-quadrature": case("three", hyper="HYPER_QUADRATURE"),
        "density": case("real"),
        "density-masses": case("piled", lower_bound=0),
        "density-rounded": case("counts", form="FORM_COMPACT", inputs="INPUTS_CDF"),
        "density-mcmc": case("real", inference="INFERENCE_MCMC", base="BASE_STUDENT"),
        "density-plain": (table(y=signal), {}),
        "latent": case("real", family="FAMILY_LATENT"),
        "regression": case("real", task="TASK_REGRESS", mean="MEAN_LINEAR"),
        "probit-estimated-variance": many_rows(),
        "regression-sites": exact(),
        "faded-shape": case("real", base="BASE_REGRESSION"),
        "few-rows": few_rows(),
        **messy(),
        **ruled(),
        **tied(),
        **stacked(),
        **generalised(),
        **forecasts(),
        **monotone(),
        **accurate(),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store, Server(store) as server:
        for name, (rows, options) in kinds().items():
            if not (file := FOLDER / f"{name}.model").exists():
                fit(server.api, name, rows, options=options)
                file.with_suffix(".json").write_text(json.dumps(ask(server.api, name)) + "\n")
                print(f"{file.name}: {file.write_bytes(export(server.api, name))} bytes")
