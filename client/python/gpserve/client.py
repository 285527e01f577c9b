"""The calls of the API, on data frames."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import numpy as np
import pandas as pd

from . import tables
from .v1 import gpserve_pb2 as pb

Model = str | pb.ModelInfo
CALLS_IN_FLIGHT = 3
EXPLAINED_ROW_COST = 2000  # in values, so that a batch has only a few dozen rows
CHANNEL_OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]


class Client:
    """A connection to a server. A call that the server refuses raises grpc.RpcError.

    `rows` is a DataFrame, a dict of columns or a 2-d array. `model` is NAME, NAME@3, NAME@prod,
    or what `fit` or `describe` returned, which saves a call. Other keywords are fields of the
    request in gpserve.proto, with choices spelled as the command line spells them.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        credentials: grpc.ChannelCredentials | None = None,
    ) -> None:
        address = server or os.environ.get("GPSERVE_SERVER", "127.0.0.1:50051")
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        self._channel = (
            grpc.secure_channel(address, credentials, CHANNEL_OPTIONS)
            if credentials
            else grpc.insecure_channel(address, CHANNEL_OPTIONS)
        )

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self._channel.close()

    def call(self, method: str, request: Any) -> Any:
        """Makes any call of the API, with the messages of gpserve.v1.gpserve_pb2."""
        shape = {"FitStream": "stream_stream", "ExportModel": "unary_stream"}
        shape |= dict.fromkeys(
            ["EvaluateStream", "Compare", "Drift", "ImportModel"], "stream_unary"
        )
        return getattr(self._channel, shape.get(method, "unary_unary"))(
            f"/gpserve.v1.GpService/{method}",
            request_serializer=lambda message: message.SerializeToString(),
            response_deserializer=getattr(pb, f"{method}Response").FromString,
        )(request, metadata=self._metadata)

    def describe(self, model: Model) -> pb.ModelInfo:
        if not isinstance(model, str):
            return model
        info: pb.ModelInfo = self.call("GetModel", pb.GetModelRequest(model=model)).model
        return info

    def fit(
        self,
        name: str,
        rows: Any,
        target: str = "",
        request_id: str = "",
        like: Model = "",
        **options: Any,
    ) -> pb.ModelInfo:
        """Fits a new version of `name`. Columns of dtype category are declared categorical.

        `periodic` gives each column a period, or a list of them. `like` is a model whose target
        and options stand wherever none is stated.

        """
        frame = tables.as_frame(rows)
        periodic = options.pop("periodic", None) or {}
        chosen = _message(pb.FitOptions, options)
        for column, periods in periodic.items():
            chosen.periodic[column], *others = np.atleast_1d(periods).tolist()
            chosen.cycles.extend(pb.Cycle(column=column, period=period) for period in others)
        if like:
            earlier = self.describe(like)
            if not earlier.HasField("stated_options"):
                raise ValueError(f"{earlier.name} was stored without the options that it was given")
            stated, chosen = chosen, pb.FitOptions()
            chosen.CopyFrom(earlier.stated_options)
            chosen.MergeFrom(stated)
            target = target or earlier.target
        declared = set(frame.select_dtypes("category")) - {target, *chosen.categorical}
        chosen.categorical.extend(sorted(declared - set(chosen.ignore)))
        text = {name for name in frame if not tables.holds_numbers(frame[name])}
        text |= {*chosen.categorical, *([target] if chosen.task == pb.TASK_CLASSIFY else [])}
        text |= {chosen.group}
        dates = {name for name in frame if frame[name].dtype.kind == "M"}
        chosen.dates.extend(sorted(dates - text - {target, *chosen.dates}))
        columns = tables.encode(frame, frame, text)

        def messages() -> Iterable[pb.FitStreamRequest]:
            for batch in tables.batches(len(frame), len(columns)):
                chunk = tables.table(columns, batch)
                yield pb.FitStreamRequest(fit=None if batch.start else fit, chunk=chunk)

        fit = pb.FitRequest(name=name, target=target, options=chosen, request_id=request_id)
        info: pb.ModelInfo = list(self.call("FitStream", messages()))[-1].model
        return info

    def predict(self, model: Model, rows: Any, band: float = 0, **options: Any) -> pd.DataFrame:
        """The columns of `gpserve predict`: label, p_CLASS..., novelty."""
        question = _Question(self.describe(model), rows)

        def ask(batch: range) -> dict[str, Any]:
            request = pb.PredictProbaRequest(band=band, **options, **question.fields(batch))
            reply = self.call("PredictProba", request)
            answer = {"label": np.array(reply.label[:], dtype=object)}
            answer |= {f"p_{each.label}": _floats(each.probability) for each in reply.classes}
            answer["novelty"] = _floats(reply.novelty)
            for each in reply.classes if band else []:
                answer[f"low_{each.label}"] = _floats(each.low)
                answer[f"high_{each.label}"] = _floats(each.high)
            return answer

        return question.gather(ask, len(question.info.classes))

    def density(
        self,
        model: Model,
        rows: Any,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        samples: int = 0,
        seed: int = 0,
        anomaly: bool = False,
    ) -> pd.DataFrame:
        """The columns of `gpserve density`, with log_density and cdf if `rows` has the target."""
        question = _Question(self.describe(model), rows)
        target = question.frame.get(question.info.target)
        y = np.empty(0) if target is None else tables.as_numbers(target)

        def ask(batch: range) -> dict[str, Any]:
            request = pb.ConditionalDensityRequest(
                moments=True,
                novelty=True,
                quantiles=quantiles,
                samples=samples,
                seed=seed,
                anomaly=anomaly,
                y=y[batch.start : batch.stop].tolist(),
                **question.fields(batch),
            )
            return _density_columns(self.call("ConditionalDensity", request))

        return question.gather(ask, samples + len(quantiles))

    def explain(self, model: Model, rows: Any, **options: Any) -> pd.DataFrame:
        """The columns of `gpserve explain`: answer, base, effect_COLUMN..."""
        question = _Question(self.describe(model), rows)

        def ask(batch: range) -> dict[str, Any]:
            reply = self.call("Explain", pb.ExplainRequest(**options, **question.fields(batch)))
            answer: dict[str, Any] = (
                {"label": np.array(reply.label[:], dtype=object)} if reply.label else {}
            )
            answer |= {"answer": _floats(reply.answer), "base": _floats(reply.base)}
            return answer | {f"effect_{each.column}": _floats(each.value) for each in reply.effects}

        return question.gather(ask, EXPLAINED_ROW_COST)

    def evaluate(self, model: Model, rows: Any, **options: Any) -> pb.EvaluateResponse:
        """Scores a model on rows that have its target. Keywords are fields of EvaluateOptions."""
        question = _Question(self.describe(model), rows, with_target=True)
        asked = pb.EvaluateOptions(**options)
        if asked.by:
            question.include([asked.by])
        messages = question.stream(pb.EvaluateStreamRequest, model=question.model, options=asked)
        result: pb.EvaluateResponse = self.call("EvaluateStream", messages).evaluation
        return result

    def compare(self, first: Model, second: Model, rows: Any) -> pb.CompareResponse:
        """The paired difference between two models' losses, on rows that have their target."""
        question = _Question(self.describe(first), rows, with_target=True)
        rival = _Question(self.describe(second), rows)
        question.columns = rival.columns | question.columns
        messages = question.stream(pb.CompareRequest, first=question.model, second=rival.model)
        result: pb.CompareResponse = self.call("Compare", messages)
        return result

    def drift(self, model: Model, rows: Any) -> pb.DriftResponse:
        """How the rows, and the predictions for them, differ from the training table."""
        question = _Question(self.describe(model), rows)
        result: pb.DriftResponse = self.call(
            "Drift", question.stream(pb.DriftRequest, model=question.model)
        )
        return result

    def versions(self, name: str) -> list[pb.ModelInfo]:
        return list(self.call("ListVersions", pb.ListVersionsRequest(name=name)).versions)

    def suggest(self, model: Model, rows: Any, pending: Any = None, **options: Any) -> pd.Series:
        """The scores of the rows to try next, indexed as `rows` is."""
        question = _Question(self.describe(model), rows)
        chosen = self._suggest(
            question.info, pending, candidates=question.whole(), **options
        ).suggestions
        index = question.frame.index[[each.row - 1 for each in chosen]]
        return pd.Series([each.score for each in chosen], index, name="score")

    def search(
        self, model: Model, ranges: Mapping[str, Any], pending: Any = None, **options: Any
    ) -> pd.DataFrame:
        """The settings to try next, with their score, mean and sd.

        Each predictor needs a range: (low, high), which "log" and "whole" may follow, a list of
        categories, or one value.
        """
        asked = [_range(column, values) for column, values in ranges.items()]
        reply = self._suggest(self.describe(model), pending, ranges=asked, **options)
        outcomes = {
            name: [getattr(each, name) for each in reply.suggestions]
            for name in ("score", "mean", "sd")
        }
        settings = {
            f"input_{each.name}" if each.name in outcomes else each.name: each.text[:]
            or each.numbers[:]
            for each in reply.settings.columns
        }
        return pd.DataFrame(settings | outcomes)

    def _suggest(self, info: pb.ModelInfo, pending: Any, **fields: Any) -> Any:
        if pending is not None and len(pending):
            fields["pending"] = _Question(info, pending).whole()
        fields["model"] = f"{info.name}@{info.version}"
        return self.call("Suggest", _message(pb.SuggestRequest, fields))


class _Question:
    """Rows, as the types that one version of a model learned."""

    def __init__(self, info: pb.ModelInfo, rows: Any, with_target: bool = False) -> None:
        self.info = info
        self.model = f"{info.name}@{info.version}"
        self.frame = tables.as_frame(rows)
        used = [each.name for each in info.columns if each.kind != pb.COLUMN_KIND_IGNORED]
        marks = info.options.censored
        used += [info.target, *([marks] if marks else [])] if with_target else []
        if info.options.group in used and info.options.group not in self.frame:
            used.remove(info.options.group)  # Every row is then of a new group.
        if absent := [name for name in used if name not in self.frame]:
            raise ValueError(f"{self.model} needs a column named {absent[0]!r}")
        text = {each.name for each in info.columns if each.kind == pb.COLUMN_KIND_CATEGORICAL}
        text |= {marks, *([info.target] if info.classes else [])}
        self.columns = tables.encode(self.frame, used, text)

    def include(self, names: list[str]) -> None:
        """Adds columns that the model does not need, as text."""
        if absent := [name for name in names if name not in self.frame]:
            raise ValueError(f"the rows have no column named {absent[0]!r}")
        self.columns = tables.encode(self.frame, names, set(names)) | self.columns

    def batches(self, answer_width: int = 0) -> Iterable[range]:
        return tables.batches(len(self.frame), len(self.columns) + answer_width)

    def table(self, batch: range) -> pb.Table:
        return tables.table(self.columns, batch)

    def whole(self) -> pb.Table:
        return self.table(range(len(self.frame)))

    def stream(self, kind: Any, **fields: Any) -> Iterable[Any]:
        return (kind(chunk=self.table(batch), **fields) for batch in self.batches())

    def fields(self, batch: range) -> dict[str, Any]:
        return {"model": self.model, "table": self.table(batch), "first_row": batch.start}

    def gather(self, ask: Callable[[range], dict[str, Any]], answer_width: int) -> pd.DataFrame:
        if not len(self.frame):
            raise ValueError("there are no rows to ask about")
        batches = list(self.batches(answer_width))
        if len(batches) == 1:
            return pd.DataFrame(ask(batches[0]), self.frame.index)
        with ThreadPoolExecutor(CALLS_IN_FLIGHT) as pool:
            parts = list(pool.map(ask, batches))
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return pd.DataFrame(joined, self.frame.index)


def _message(kind: Any, fields: dict[str, Any]) -> Any:
    """Builds a request in which task="classify" means TASK_CLASSIFY."""
    choices = {
        field.name: f"{field.enum_type.name}_{fields[field.name]}".upper()
        for field in kind.DESCRIPTOR.fields
        if field.enum_type and isinstance(fields.get(field.name), str)
    }
    return kind(**fields | choices)


def _range(column: str, values: Any) -> pb.Range:
    if isinstance(values, tuple):
        low, high, *manners = values
        chosen: dict[str, Any] = dict.fromkeys(manners, True)
        return pb.Range(column=column, low=low, high=high, **chosen)
    if isinstance(values, str | list):
        labels = [
            tables.as_label(each) for each in ([values] if isinstance(values, str) else values)
        ]
        return pb.Range(column=column, categories=labels)
    return pb.Range(column=column, low=values, high=values)


def _floats(values: Sequence[float]) -> tables.Floats:
    return np.array(values[:], dtype=np.float64)


def _density_columns(reply: pb.ConditionalDensityResponse) -> dict[str, Any]:
    answer: dict[str, Any] = {"mean": _floats(reply.mean), "sd": _floats(reply.sd)}
    for each in reply.quantiles:
        answer[f"q{np.format_float_positional(each.level)[2:]:0<2}"] = _floats(each.value)
    answer["novelty"] = _floats(reply.novelty)
    for name in ("log_density", "cdf", "anomaly"):
        if values := getattr(reply.at_y, name):
            answer[name] = _floats(values)
    if reply.masses and reply.at_y.is_mass:
        answer["is_mass"] = np.array(reply.at_y.is_mass[:])
    for mass in reply.masses:
        answer[f"mass_{tables.as_label(mass.value)}"] = _floats(mass.probability)
    draws = np.array([row.values[:] for row in reply.samples]).T
    return answer | {f"sample_{number}": draw for number, draw in enumerate(draws, 1)}
