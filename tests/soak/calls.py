"""The calls of the soak test: every method, from one row up to more than the server can hold."""

import functools
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from support import Api, pb, table
from support.cases import export

# Models that never change, with their task and rows.
FIXED = {
    "classes": ("TASK_CLASSIFY", 400),
    "density": ("TASK_DENSITY", 400),
    "curve": ("TASK_REGRESS", 200),
}
SIZES = (1, 30, 1_000, 5_000, 100_000)


@functools.cache
def rows(count: int, task: str = "TASK_DENSITY") -> Any:
    generator = np.random.default_rng(count)
    a, b, noise = generator.normal(size=(3, count))
    y = np.sin(2 * a) + b / 2 + 0.3 * noise
    if task == "TASK_CLASSIFY":
        y = np.where(y > 0, "up", "down")
    return table(a=a.tolist(), b=b.tolist(), y=y.tolist())


def fit_fixed_models(api: Api) -> None:
    for name, (task, count) in FIXED.items():
        api.Fit(name=name, target="y", table=rows(count, task), options={"task": task})


def probe(api: Api) -> list[Any]:
    """Answers that must never change."""
    return [
        api.PredictProba(model="classes", table=rows(30)),
        *(api.ConditionalDensity(model=name, table=rows(30)) for name in ("density", "curve")),
    ]


@dataclass
class Call:
    method: str
    request: Any  # a message, or a list of them for a stream
    answered: Callable[[Any], None] = lambda _: None  # gets the last message of the answer


@dataclass
class Ledger:
    """What the server has told one client about the name that only it changes."""

    name: str
    kept: set[int] = field(default_factory=set)
    deleted: set[int] = field(default_factory=set)
    highest: int = 0

    def store(self, answer: Any) -> None:
        assert answer.model.version > self.highest, f"{self.name} reused a version number"
        self.highest = answer.model.version
        self.kept.add(self.highest)

    def audit(self, api: Api) -> None:
        for version in self.kept:
            api.ConditionalDensity(model=f"{self.name}@{version}", table=rows(1))
        listed = {model.version for model in api.ListVersions(name=self.name).versions}
        assert not listed & self.deleted, f"{self.name} has versions that were deleted"


class Script:
    """One client's endless, seeded run of calls."""

    def __init__(self, api: Api, name: str, seed: int) -> None:
        self.ledger = Ledger(name)
        self._random = random.Random(seed)
        options = {"updatable": True, "task": "TASK_REGRESS"}
        self.ledger.store(api.Fit(name=name, target="y", table=rows(30), options=options))
        api.SetAlias(model=name, alias="first")
        self._file = export(api, name)

    def __iter__(self) -> Iterator[Call]:
        while True:
            calls = [*self._predictions(), *self._judgements(), *self._lookups(), *self._changes()]
            self._random.shuffle(calls)
            yield from calls
            yield from self._deletions()

    def _some(self, most: float = math.inf, task: str = "TASK_DENSITY") -> Any:
        return rows(self._random.choice([size for size in SIZES if size <= most]), task)

    def _predictions(self) -> Iterator[Call]:
        choice = self._random.choice
        asked = pb.PredictProbaRequest(model="classes", table=self._some(), band=choice([0, 0.9]))
        yield Call("PredictProba", asked)
        for model, most, extra in [
            ("density", math.inf, choice([{"band": 0.9}, {"grid_points": 100}, {"samples": 100}])),
            ("curve", 5_000, {"function_draws": choice([1, 1000])}),
        ]:
            asked = pb.ConditionalDensityRequest(model=model, table=self._some(most), **extra)
            if asked.band:
                asked.grid_points = 20
            yield Call("ConditionalDensity", asked)
        yield Call("Explain", pb.ExplainRequest(model="density", table=self._some(1_000)))
        yield Call("ReadTable", pb.ReadTableRequest(model="density", table=self._some()))
        part = pb.ReadFileRequest(data=b"1.5,a\n" * choice(SIZES))
        yield Call("ReadFile", [pb.ReadFileRequest(data=b"x,y\n"), part])
        rule, most = choice([("RULE_EI", math.inf), ("RULE_THOMPSON", 5_000)])
        candidates = self._some(most)
        count = min(choice([1, 100]), len(candidates.columns[0].numbers))
        asked = pb.SuggestRequest(
            model="curve", candidates=candidates, goal="GOAL_MAXIMIZE", rule=rule, count=count
        )
        yield Call("Suggest", asked)

    def _judgements(self) -> Iterator[Call]:
        classes = self._some(task="TASK_CLASSIFY")
        yield Call("Evaluate", pb.EvaluateRequest(model="classes", table=classes))
        for method, models in [
            ("EvaluateStream", {"model": "density"}),
            ("Monitor", {"model": "density"}),
            ("Compare", {"first": "density", "second": "curve"}),
            ("Drift", {"model": "density"}),
            ("Report", {"model": "density"}),
        ]:
            part = getattr(pb, f"{method}Request")
            yield Call(method, [part(chunk=chunk, **models) for chunk in (rows(30), self._some())])

    def _lookups(self) -> Iterator[Call]:
        name = self.ledger.name
        yield Call("GetModel", pb.GetModelRequest(model=name))
        yield Call("ListModels", pb.ListModelsRequest())
        yield Call("ListVersions", pb.ListVersionsRequest(name=name))
        yield Call("ExportModel", pb.ExportModelRequest(model="density"))

    def _changes(self) -> Iterator[Call]:
        name, store = self.ledger.name, self.ledger.store
        task = self._random.choice(["TASK_DENSITY", "TASK_REGRESS"])
        options = {"task": task, "updatable": True, "time_budget_seconds": 1}
        fit = {"name": name, "target": "y", "options": options}
        yield Call("Fit", pb.FitRequest(table=rows(30), **fit), store)
        parts = [
            pb.FitStreamRequest(fit=fit, chunk=rows(30)),
            pb.FitStreamRequest(chunk=self._some()),
        ]
        yield Call("FitStream", parts, store)
        yield Call("Update", [pb.UpdateRequest(model=name, chunk=rows(20))], store)
        yield Call("Calibrate", [pb.CalibrateRequest(model=name, chunk=rows(20))], store)
        past = {"task": "TASK_REGRESS", "time": "a", "time_budget_seconds": 1}
        yield Call(
            "Backtest", [pb.BacktestRequest(target="y", chunk=rows(60), options=past, origins=2)]
        )
        yield Call("ImportModel", [pb.ImportModelRequest(name=name, data=self._file)], store)
        yield Call("SetAlias", pb.SetAliasRequest(model=f"{name}@1", alias="again"))

    def _deletions(self) -> Iterator[Call]:
        """Keeps the first version, which has the aliases, and the last three."""
        ledger = self.ledger
        for version in sorted(ledger.kept)[1:-3]:
            ledger.kept.remove(version)  # If the call fails, either outcome is right.
            request = pb.DeleteModelRequest(model=f"{ledger.name}@{version}")
            yield Call(
                "DeleteModel", request, lambda answer: ledger.deleted.update(answer.versions)
            )
