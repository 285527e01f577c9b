"""Keywords as the API's messages."""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from . import cells, errors
from .v1 import gpserve_pb2 as pb

LISTS_OF_COLUMNS = ("ignore", "categorical", "dates", "groups", "text", "given")


def message(kind: Any, keywords: dict[str, Any]) -> Any:
    """A message in which task="classify" means TASK_CLASSIFY, and None means automatic."""
    fields = {}
    for name, value in keywords.items():
        field = kind.DESCRIPTOR.fields_by_name.get(name)
        if field is None:
            raise ValueError(f"{name!r} is not an option: see {kind.__name__} in gpserve.proto")
        if value is None:
            continue
        if field.enum_type and isinstance(value, str):
            value = _choice(field, value, name)
        elif name in LISTS_OF_COLUMNS:
            value = [value] if isinstance(value, str) else [str(column) for column in value]
        elif field.type == field.TYPE_STRING:
            value = cells.label(value)
        fields[name] = value.item() if isinstance(value, np.generic) else value
    return kind(**fields)


def fit_options(keywords: dict[str, Any]) -> pb.FitOptions:
    """`periodic` gives each column a period, or a list of them. `group` may be a list too."""
    if pd.api.types.is_list_like(keywords.get("group")):
        names = list(keywords["group"])
        # A server that predates `groups` still knows `group`.
        keywords = keywords | (
            {"group": names[0]} if len(names) == 1 else {"group": None, "groups": names}
        )
    options: pb.FitOptions = message(pb.FitOptions, keywords | {"periodic": None, "monotone": None})
    direction = pb.FitOptions.MonotoneEntry.DESCRIPTOR.fields_by_name["value"]
    for column, word in (keywords.get("monotone") or {}).items():
        options.monotone[cells.label(column)] = _choice(direction, word, f"monotone[{column!r}]")
    for column, periods in (keywords.get("periodic") or {}).items():
        options.periodic[column], *others = np.atleast_1d(periods).tolist()
        options.cycles.extend(pb.Cycle(column=column, period=period) for period in others)
    return options


def evaluate_options(keywords: dict[str, Any]) -> pb.EvaluateOptions:
    """`costs` is {"miss": 20, "alarm": 1}."""
    costs = keywords.get("costs") or {}
    if costs and set(costs) != {"miss", "alarm"}:
        raise ValueError('costs must have the keys "miss" and "alarm", and no others')
    fields = {name: value for name, value in keywords.items() if name != "costs"}
    fields |= {f"{name}_cost": cost for name, cost in costs.items()}
    options: pb.EvaluateOptions = message(pb.EvaluateOptions, fields)
    return options


def suggest_request(keywords: dict[str, Any]) -> pb.SuggestRequest:
    """`goal` may be a dict, with one for each of some targets."""
    if isinstance(keywords.get("goal"), Mapping):
        keywords = keywords | {"goal": None, "goals": keywords["goal"]}
    request: pb.SuggestRequest = message(pb.SuggestRequest, keywords | {"goals": None})
    goal = pb.SuggestRequest.DESCRIPTOR.fields_by_name["goal"]
    for target, word in (keywords.get("goals") or {}).items():
        request.goals[cells.label(target)] = _choice(goal, word, f"goal[{target!r}]")
    return request


def search_range(info: pb.ModelInfo, column: str, values: Any) -> pb.Range:
    """(low, high), which "log" and "whole" may follow; a list of categories; or one value."""
    kinds = {cells.fold(each.name): each.kind for each in info.columns}
    if cells.fold(column) not in kinds:
        raise errors.invalid_column(column, f"{info.name} has no predictor named {column!r}")
    if isinstance(values, tuple) and kinds[cells.fold(column)] == pb.COLUMN_KIND_CATEGORICAL:
        raise errors.invalid_column(
            column, f"column {column!r} holds categories; give a list of them"
        )
    if isinstance(values, str | list):
        categories = [values] if isinstance(values, str) else values
        return pb.Range(column=column, categories=map(cells.label, categories))
    low, high, *manners = values if isinstance(values, tuple) else (values, values)
    chosen: dict[str, Any] = dict.fromkeys(manners, True)
    return pb.Range(column=column, low=_bound(low), high=_bound(high), **chosen)


def _bound(value: Any) -> float:
    return cells.days(value) if isinstance(value, datetime.date | np.datetime64) else float(value)


def _choice(field: Any, word: str, name: str) -> Any:
    values = field.enum_type.values
    prefix = values[0].name.removesuffix("UNSPECIFIED")
    numbers = {each.name.removeprefix(prefix).lower(): each.number for each in values}
    if str(word).lower() not in numbers:
        raise ValueError(f"{name} must be one of {', '.join(list(numbers)[1:])}, not {word!r}")
    return numbers[word.lower()]
