"""Verdicts on many rows, as frames with the columns that the command line prints.

What is said of the whole, such as the number of rows, is in a frame's attrs.
"""

from typing import Any

import pandas as pd

from .v1 import gpserve_pb2 as pb


def evaluation(reply: pb.EvaluateResponse) -> pd.DataFrame:
    """It is indexed by score, or by segment and score."""
    frame = _beside_baseline(reply)
    if reply.segments:
        segments = {each.value: _beside_baseline(each) for each in reply.segments}
        for each in reply.segments:
            segments[each.value].insert(0, "rows", each.rows)
        frame = pd.concat(segments, names=["segment"])
    return _with_attrs(frame, reply)


def comparison(reply: pb.CompareResponse) -> pd.DataFrame:
    row: dict[str, Any] = {
        side: "{0.name}@{0.version}".format(getattr(reply, side)) for side in ("first", "second")
    }
    row |= _scalars(reply)
    if reply.HasField("crps"):
        crps = reply.crps
        row |= {"first_crps": crps.first, "second_crps": crps.second}
        row |= {"crps_low": crps.low, "crps_high": crps.high}
    return pd.DataFrame([row])


def drift(reply: pb.DriftResponse) -> pd.DataFrame:
    shifts = [
        *map(_scalars, reply.columns),
        _scalars(reply.predictions) | {"column": "(predictions)"},
    ]
    return _with_attrs(pd.DataFrame(shifts).set_index("column"), reply)


def backtest(reply: pb.BacktestResult) -> pd.DataFrame:
    def row(part: pb.BacktestPart) -> dict[str, Any]:
        fields = _scalars(part)
        steps = dict.fromkeys(map(str, (fields.pop("first_step"), fields.pop("last_step"))))
        place = {"origin": fields.pop("origin") or "all", "horizon": "-".join(steps)}
        naive = {f"naive_{name}": value for name, value in _scalars(part.naive).items()}
        return place | fields | _scalars(part.model) | naive

    parts = [*reply.origins, *reply.horizons, reply.overall]
    return _with_attrs(pd.DataFrame(map(row, parts)), reply)


def _beside_baseline(part: pb.EvaluateResponse | pb.Segment) -> pd.DataFrame:
    scores = {"model": _scores(part.scores), "baseline": _scores(part.baseline)}
    for each in part.targets:
        for side, own in (("model", each.scores), ("baseline", each.baseline)):
            scores[side] |= {f"{each.target}_{name}": score for name, score in _scores(own).items()}
    return pd.DataFrame(scores).rename_axis("score")


def _scores(scores: pb.Scores) -> dict[str, Any]:
    named = _scalars(scores)
    named |= {f"coverage_{100 * each.level:g}": each.observed for each in scores.coverage}
    return named | {f"pinball_{100 * each.level:g}": each.loss for each in scores.pinball}


def _scalars(message: Any) -> dict[str, Any]:
    """The fields that are single numbers, text or truths, but for optional ones that are absent."""
    return {
        field.name: value
        for field in message.DESCRIPTOR.fields
        if isinstance(value := getattr(message, field.name), int | float | str)
        and (not field.containing_oneof or message.HasField(field.name))
    }


def _with_attrs(frame: pd.DataFrame, reply: Any) -> pd.DataFrame:
    frame.attrs.update(_scalars(reply))
    return frame
