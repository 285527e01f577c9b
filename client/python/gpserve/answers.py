"""Replies as columns, with the names that the command line gives them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from . import cells
from .v1 import gpserve_pb2 as pb

Columns = dict[str, npt.NDArray[Any]]

TRUTHS = {"true": True, "false": False}


def each_target(info: pb.ModelInfo) -> list[pb.ModelInfo]:
    """The description of each of a model's targets, which for one target is its own."""
    return list(info.targets) or [info]


def join(parts: Sequence[Columns], index: pd.Index) -> pd.DataFrame:
    columns = parts[0]
    if len(parts) > 1:
        columns = {name: np.concatenate([part[name] for part in parts]) for name in columns}
    # pandas builds a frame from one block several times faster than from a dict.
    floats = {name: each for name, each in columns.items() if each.dtype == np.float64}
    block = np.array(list(floats.values())).reshape(len(floats), len(index)).T
    frame = pd.DataFrame(block, index, _header(tuple(floats)).view(), copy=False)
    for position, (name, values) in enumerate(columns.items()):
        if name not in floats:
            frame.insert(position, name, values)
    return frame


def with_bad_rows(
    parts: Sequence[Columns], reasons: dict[int, str], index: pd.Index
) -> pd.DataFrame:
    """Blank answers for the rows that have a reason, which is in the column `error`."""
    everywhere = pd.RangeIndex(len(index))
    frame = join(parts, everywhere.difference(list(reasons)))
    # Whole numbers and truths have no NaN.
    nullable = {"i": "Int64", "b": "boolean"}
    types = {name: nullable.get(dtype.kind, dtype) for name, dtype in frame.dtypes.items()}
    frame = frame.astype(types).reindex(everywhere)
    frame["error"] = pd.Series(reasons, dtype=object)
    return frame.set_axis(index)


@functools.lru_cache(maxsize=64)
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


class Labels:
    """A classifier's labels as booleans or numbers, if each is written just as one would be."""

    def __init__(self, info: pb.ModelInfo, are_text: bool) -> None:
        spelled = tuple(each.label for each in info.classes)
        self._positions = {label: position for position, label in enumerate(spelled)}
        self._values = np.array(spelled, dtype=object) if are_text else _typed(spelled)

    def __call__(self, labels: Sequence[str]) -> npt.NDArray[Any]:
        return self._values[np.fromiter(map(self._positions.get, labels[:]), np.intp, len(labels))]


@functools.lru_cache(maxsize=64)
def _typed(labels: tuple[str, ...]) -> npt.NDArray[Any]:
    if all(label.lower() in TRUTHS for label in labels):
        return np.array([TRUTHS[label.lower()] for label in labels])
    if cells.all_match(cells.WHOLE_NUMBER, labels):
        integers = [int(label) for label in labels]
        are_small = all(abs(each) < 2**63 for each in integers)
        return np.array(integers, dtype=np.int64 if are_small else object)
    try:
        numbers = [float(label) for label in labels]
    except ValueError:
        return np.array(labels, dtype=object)
    are_plain = all(
        label in (cells.label(number), repr(number)) and np.isfinite(number)
        for label, number in zip(labels, numbers, strict=True)
    )
    return np.array(numbers) if are_plain else np.array(labels, dtype=object)


def probabilities(reply: pb.PredictProbaResponse, labels: Labels, banded: bool) -> Columns:
    answer = {"label": labels(reply.label)}
    answer |= {f"p_{each.label}": _floats(each.probability) for each in reply.classes}
    answer["novelty"] = _floats(reply.novelty)
    for each in reply.classes:
        if banded:
            answer[f"low_{each.label}"] = _floats(each.low)
            answer[f"high_{each.label}"] = _floats(each.high)
    return answer


def with_event(answer: Columns, request: Any, reply: Any) -> Columns:
    return answer | (
        {"event_probability": _floats(reply.event_probability)} if request.event else {}
    )


def distribution(
    request: pb.ConditionalDensityRequest,
    reply: pb.ConditionalDensityResponse,
    info: pb.ModelInfo,
    labels: Callable[[pb.ModelInfo], Labels],
) -> Columns:
    """The columns of each of several targets start with its name."""
    if not info.targets:
        return _number(request, reply, info)
    described = {each.target: each for each in info.targets}
    answer: Columns = {}
    for each in reply.targets:
        own = described[each.target]
        answer |= _prefixed(
            each.target,
            _classes(request, each, labels(own))
            if own.classes
            else _number(request, each.density, own),
        )
    return answer | ({"log_density": _floats(reply.log_density)} if request.y_from_table else {})


def _prefixed(target: str, answer: Columns) -> Columns:
    return {f"{target}_{name}": values for name, values in answer.items()}


def _samples(
    reply: pb.ConditionalDensityResponse, count: int, shown: Callable[[Any], Any]
) -> Columns:
    draws = np.array([row.values[:] for row in reply.samples]).reshape(len(reply.samples), count).T
    return {f"sample_{number}": shown(draw) for number, draw in enumerate(draws, 1)}


def _classes(
    request: pb.ConditionalDensityRequest, reply: pb.TargetAnswer, labels: Labels
) -> Columns:
    answer = probabilities(reply.classes, labels, bool(request.band))
    if request.y_from_table:
        answer["log_density"] = _floats(reply.density.at_y.log_density)
    classes = labels([each.label for each in reply.classes.classes])
    return answer | _samples(reply.density, request.samples, lambda draw: classes[draw.astype(int)])


def _number(
    request: pb.ConditionalDensityRequest, reply: pb.ConditionalDensityResponse, info: pb.ModelInfo
) -> Columns:
    """If the target is dates, so are its values. Spreads stay in days."""

    def targets(values: Sequence[float]) -> npt.NDArray[Any]:
        is_date = info.target_format == pb.CELL_FORMAT_DATE
        return cells.dates(_floats(values)) if is_date else _floats(values)

    answer = {"mean": targets(reply.mean), "sd": _floats(reply.sd)}
    answer |= {_quantile_name(each.level): targets(each.value) for each in reply.quantiles}
    if request.novelty:
        answer["novelty"] = _floats(reply.novelty)
    if request.y_from_table:
        names = ["log_density", "cdf", *["anomaly"] * request.anomaly]
        names += ["density", "density_low", "density_high"] if request.band else []
        answer |= {name: _floats(getattr(reply.at_y, name)) for name in names}
        if reply.masses:
            answer["is_mass"] = np.array(reply.at_y.is_mass[:], dtype=bool)
    for mass in reply.masses:
        answer[f"mass_{cells.label(mass.value)}"] = _floats(mass.probability)
    if request.latent:
        answer |= {"latent_mean": targets(reply.latent_mean), "latent_sd": _floats(reply.latent_sd)}
    return answer | _samples(reply, request.samples, targets)


def explanation(
    request: pb.ExplainRequest,
    reply: pb.ExplainResponse,
    info: pb.ModelInfo,
    labels: Callable[[pb.ModelInfo], Labels],
) -> Columns:
    if not reply.targets:
        named = (
            each for each in info.targets if cells.fold(each.target) == cells.fold(request.target)
        )
        own = next(named, info)
        return _effects(reply, labels(own) if own.classes else None)
    answer: Columns = {}
    for each, own in zip(reply.targets, info.targets, strict=True):
        answer |= _prefixed(each.target, _effects(each, labels(own) if own.classes else None))
    return answer


def _effects(reply: pb.ExplainResponse, labels: Labels | None) -> Columns:
    answer = {"label": labels(reply.label)} if labels else {}
    answer |= {"answer": _floats(reply.answer), "base": _floats(reply.base)}
    for rank, reason in enumerate(reply.reasons, 1):
        answer[f"reason_{rank}"] = np.array(reason.column[:], dtype=object)
        answer[f"effect_{rank}"] = _floats(reason.effect)
    return answer | {f"effect_{each.column}": _floats(each.value) for each in reply.effects}


def settings(reply: pb.SuggestResponse, info: pb.ModelInfo) -> pd.DataFrame:
    outcomes = pd.DataFrame(map(_outcomes, reply.suggestions)).to_dict("series")
    found = {
        f"input_{name}" if name in outcomes else name: values
        for name, values in table(reply.settings, info).items()
    }
    return pd.DataFrame(found | outcomes)


def _outcomes(suggestion: pb.Suggestion) -> dict[str, float]:
    outcomes = {"score": suggestion.score}
    if suggestion.HasField("chance"):
        outcomes["chance"] = suggestion.chance
    for each in suggestion.targets:
        outcomes |= {f"{each.target}_mean": each.mean, f"{each.target}_sd": each.sd}
    return outcomes | ({} if suggestion.targets else {"mean": suggestion.mean, "sd": suggestion.sd})


def table(message: pb.Table, info: pb.ModelInfo) -> Columns:
    """Dates may come as text, or as days since 1970."""
    formats = {each.name: each.format for each in info.columns}
    formats |= {each.target: each.target_format for each in each_target(info)}
    dated = {cells.fold(name) for name in formats if formats[name] == pb.CELL_FORMAT_DATE}
    columns = {}
    for column in message.columns:
        values = np.array(column.text[:], dtype=object) if column.text else _floats(column.numbers)
        if cells.fold(column.name) in dated:
            values = cells.dates(list(map(cells.days, values)) if column.text else values)
        columns[column.name] = values
    return columns


@functools.lru_cache(maxsize=1024)
def _quantile_name(level: float) -> str:
    return f"q{np.format_float_positional(level)[2:]:0<2}"


def _floats(values: Sequence[float]) -> cells.Floats:
    return np.array(values[:], dtype=np.float64)
