"""The results, in Markdown."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .ours import NAME
from .scores import Score

# These keep a table that every method nearly solves, or one great win, from deciding the mean.
ADDED_NATS = 0.01
LEAST_RATIO_IN_THE_MEAN = 0.5


@dataclass
class Result:
    table: str
    is_classified: bool
    scores: dict[str, Score] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def best_peer(self) -> str | None:
        peers = [name for name in self.scores if name != NAME]
        return min(peers, key=lambda name: self.scores[name].loss, default=None)

    @property
    def ratio(self) -> float | None:
        if NAME not in self.scores or not self.best_peer:
            return None
        added = ADDED_NATS * self.is_classified
        ours, theirs = (self.scores[name].loss + added for name in (NAME, self.best_peer))
        return ours / theirs if theirs else math.inf if ours else 1.0


def report(results: Sequence[Result]) -> str:
    failures = [
        f"- {method} failed on {result.table}: {why}"
        for result in results
        for method, why in result.failures.items()
    ]
    parts = [
        _against_the_best(results),
        summary(results),
        _by_method(results, "Loss", "loss", ".5g"),
        _by_method(results, "CPU s to fit", "seconds", ".2f"),
        "\n".join(failures),
    ]
    return "\n\n".join(filter(None, parts))


def summary(results: Sequence[Result]) -> str:
    """A table without a ratio counts as one on which gpserve is not ahead."""
    ratios = [(each.ratio, each.table) for each in results if each.ratio is not None]
    values = [ratio for ratio, _ in ratios]
    text = f"gpserve is ahead on {sum(ratio < 1 for ratio in values)} of {len(results)}."
    if not ratios:
        return text
    mean = statistics.geometric_mean(max(ratio, LEAST_RATIO_IN_THE_MEAN) for ratio in values)
    worst, table = max(ratios)
    return (
        f"{text} The ratios have a geometric mean of {mean:.3f} and a median of "
        f"{statistics.median(values):.3f}. The worst is {worst:.3f}, on {table}."
    )


def _against_the_best(results: Sequence[Result]) -> str:
    header = ["Table", "Loss", "Over the best peer's", "Which", "Claim", "90% intervals cover"]
    rows = []
    for each in results:
        ours = each.scores.get(NAME)
        rows.append(
            [
                each.table,
                _cell(ours, "loss", ".5g") or "failed",
                _cell(each, "ratio", ".3f"),
                each.best_peer or "",
                _cell(ours, "claim", "+.3f"),
                _cell(ours, "coverage", ".0%"),
                _cell(ours, "seconds", ".2f"),
            ]
        )
    return _markdown([*header, "CPU s to fit"], rows)


def _by_method(results: Sequence[Result], title: str, figure: str, form: str) -> str:
    methods = list(dict.fromkeys(method for each in results for method in each.scores))
    rows = (
        [each.table, *(_cell(each.scores.get(method), figure, form) for method in methods)]
        for each in results
    )
    return _markdown([title, *methods], rows)


def _cell(source: object, figure: str, form: str) -> str:
    value = getattr(source, figure, None)
    return "" if value is None or math.isnan(value) else format(value, form)


def _markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
