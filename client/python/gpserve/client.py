"""The calls of the API, on data frames."""

import contextlib
import functools
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import answers, cells, errors, results
from .catalog import Model, reference
from .channels import METHODS, Channel, Credentials, is_loopback
from .files import File
from .fitting import Fitting
from .options import evaluate_options, message, search_range, suggest_request
from .questions import OtherVersion, Question, pinned
from .summary import Page
from .tables import Tables, only_notation, take_notation
from .transport import Transport
from .v1 import gpserve_pb2 as pb

CHANGES = {"Fit", "SetAlias", "DeleteModel"}  # those without a stream
EXPLAINED_ROW_COST = 2000  # in numbers, so that a batch has only a few dozen rows
FEW_ROWS = 1000  # beside which one more call, to describe the model, is worth saving
REMEMBERED_MODELS = 256

Names = str | Sequence[str]


class Client(Fitting):
    """A connection to a server, which threads may share. A call that fails raises gpserve.Error.

    `rows` is a frame, a dict of columns, one row as a dict, an array, or a file's path. `model` is
    NAME, NAME@3, NAME@prod, or what `fit` or `describe` returned. `na`, `not_na`,
    `date_format` and `decimal_mark` say how cells are written. Other keywords are fields of the
    request in gpserve.proto, with choices spelled as the command line spells them. With `raw`, a
    verdict is the API's message and not a frame.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        credentials: Credentials | None = None,
        *,
        insecure: bool = False,
        timeout: float | None = None,
        retry_seconds: float | None = None,
        channel_options: Mapping[str, Any] | None = None,
    ) -> None:
        address = server or os.environ.get("GPSERVE_SERVER") or "127.0.0.1:50051"
        if token and not (credentials or insecure or is_loopback(address)):
            raise ValueError(
                f"refusing to send a token to {address} in the clear; pass "
                "credentials=grpc.ssl_channel_credentials(), or insecure=True to trust the network"
            )
        channel = Channel(address, credentials, channel_options or {})
        super().__init__(Transport(address, channel, token, timeout, retry_seconds))
        self._described: dict[str, pb.ModelInfo] = {}
        self._again = functools.partial(
            type(self),
            address,
            token,
            credentials,
            insecure=insecure,
            timeout=timeout,
            retry_seconds=retry_seconds,
            channel_options=channel_options,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the same arguments, the token too, and makes its own connection."""
        return self._again, (), {"_labelled_by_strings": self._labelled_by_strings}

    def __repr__(self) -> str:
        return f"gpserve.Client({self._transport.address!r})"

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.channel.close()

    def call(self, method: str, request: Any, timeout: float | None = None) -> Any:
        """Makes any call with the messages of gpserve.v1.gpserve_pb2.

        It is retried, unless it is a stream or has a timeout of its own.
        """
        if method not in METHODS:
            raise ValueError(f"there is no method {method!r}; there are {', '.join(METHODS)}")
        if METHODS[method].server_streaming:
            return self._transport.stream(method, request, timeout)
        if METHODS[method].client_streaming or timeout is not None:
            return self._transport.attempt(method, request, timeout)
        repeatable = method not in CHANGES or bool(getattr(request, "request_id", ""))
        return self._transport.call(method, request, repeatable=repeatable)

    def predict(
        self, model: Model, rows: Any, band: float = 0, *, keep: Names = (), **options: Any
    ) -> pd.DataFrame:
        """The columns of `gpserve predict`: label, p_CLASS..., novelty."""
        notation = take_notation(options)
        request = message(pb.PredictProbaRequest, options | {"band": band})

        def ask(question: Question) -> pd.DataFrame:
            labels = self._labels(question, question.info)
            return question.ask(
                self._transport,
                "PredictProba",
                request,
                lambda reply: answers.with_event(
                    answers.probabilities(reply, labels, bool(band)), request, reply
                ),
                len(question.info.classes),
                keep,
            )

        return self._answer(model, rows, notation, request.bad_rows, ask)

    def density(
        self,
        model: Model,
        rows: Any,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        samples: int = 0,
        seed: int = 0,
        anomaly: bool = False,
        *,
        band: float = 0,
        latent: bool = False,
        given: Names = (),
        event: str = "",
        first_row: int = 0,
        keep: Names = (),
        bad_rows: str | None = None,
        **notation: Any,
    ) -> pd.DataFrame:
        """The columns of `gpserve density`, with log_density and cdf if `rows` has the target.

        Of several targets, `given` names those that the rows have and the others are conditioned
        on. `event`, such as "CO > 5 & NOX > 80", adds its probability. Samples are joint over all
        the calls that have one seed, if `first_row` counts the rows of the earlier ones.
        """
        request = message(
            pb.ConditionalDensityRequest, {"bad_rows": bad_rows, "given": given, "event": event}
        )
        request.MergeFrom(
            pb.ConditionalDensityRequest(
                moments=True,
                novelty=True,
                quantiles=quantiles,
                samples=samples,
                seed=seed,
                anomaly=anomaly,
                band=band,
                latent=latent,
                first_row=first_row,
            )
        )

        def ask(question: Question) -> pd.DataFrame:
            observed = set(map(cells.fold, question.include_targets(needed=False)))
            request.y_from_table = bool(observed.difference(map(cells.fold, request.given)))
            info, labels = question.info, functools.partial(self._labels, question)
            return question.ask(
                self._transport,
                "ConditionalDensity",
                request,
                lambda reply: answers.with_event(
                    answers.distribution(request, reply, info, labels), request, reply
                ),
                sum(
                    samples + len(quantiles) + len(each.classes)
                    for each in answers.each_target(info)
                ),
                keep,
            )

        return self._answer(model, rows, only_notation(notation), request.bad_rows, ask)

    def total(
        self,
        model: Model,
        rows: Any,
        by: str = "",
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        samples: int = 0,
        seed: int = 0,
        *,
        given: Names = (),
        **notation: Any,
    ) -> pd.DataFrame:
        """The columns of `gpserve density --total-by`, for each value of `by` or for all rows."""
        question = self._question(model, rows, only_notation(notation))
        fields = {"quantiles": quantiles, "samples": samples, "seed": seed, "given": given}
        first = message(pb.TotalRequest, fields | {"model": question.model})
        if by:
            first.by = question.include(by)[0]
        for name in first.given:
            question.include(name)
        reply = self._transport.call("Total", question.tables.stream(first))
        asked = pb.ConditionalDensityRequest(samples=samples)
        totals = answers.distribution(
            asked, reply.totals, question.info, functools.partial(self._labels, question)
        )
        index = pd.Index(reply.value[:], name=first.by or None)
        if by:  # The reply spells each value as text, but the rows have it in its own type.
            values = pd.Series(question.rows.columns[first.by]).drop_duplicates()
            index = pd.Index(values, name=first.by) if len(values) == len(index) else index
        return answers.join([{"rows": np.array(reply.rows[:])} | totals], index)

    def explain(self, model: Model, rows: Any, *, keep: Names = (), **options: Any) -> pd.DataFrame:
        """The columns of `gpserve explain`: answer, base, effect_COLUMN...

        With `top`, it gives so many main reasons instead. `target` names one of several.
        """
        notation = take_notation(options)
        request = message(pb.ExplainRequest, options)
        question = self._question(model, rows, notation, request.bad_rows)
        labels = functools.partial(self._labels, question)
        return question.ask(
            self._transport,
            "Explain",
            request,
            lambda reply: answers.explanation(request, reply, question.info, labels),
            EXPLAINED_ROW_COST,
            keep,
        )

    def evaluate(
        self, model: Model, rows: Any, *, monitor: bool = False, raw: bool = False, **options: Any
    ) -> Any:
        """Scores a model on rows that have its target. Keywords are fields of EvaluateOptions.

        `costs` is such as {"miss": 20, "alarm": 1}. With `monitor`, the server also records the
        scores for its metrics.
        """
        question = self._question(model, rows, take_notation(options))
        asked = evaluate_options(options)
        question.include_target(needed=not asked.target)
        if asked.by:
            asked.by = question.include(asked.by)[0]
        method = "Monitor" if monitor else "EvaluateStream"
        first = getattr(pb, f"{method}Request")(model=question.model, options=asked)
        reply = self._judge(method, first, question).evaluation
        return reply if raw else results.evaluation(reply)

    def calibrate(
        self, model: Model, rows: Any, request_id: str = "", **notation: Any
    ) -> pb.ModelInfo:
        """A new version, whose level and spread are corrected on recent rows with the target."""
        question = self._question(model, rows, only_notation(notation))
        question.include_target()
        first = pb.CalibrateRequest(
            model=reference(model), request_id=request_id or uuid.uuid4().hex
        )
        first.only_if_latest = not isinstance(model, str)
        info: pb.ModelInfo = self._judge("Calibrate", first, question).model
        return info

    def compare(
        self,
        first: Model,
        second: Model,
        rows: Any,
        score: str | None = None,
        *,
        raw: bool = False,
        **notation: Any,
    ) -> Any:
        """The paired difference between two models' losses, on rows that have their target.

        `score` is "log_loss" or "crps", if only that one should decide `second_is_worse`.
        """
        question, rival = (
            self._question(first, rows, only_notation(notation)),
            self.describe(second),
        )
        question.include_target()
        question.include_predictors(rival)
        question.include_counts(rival)
        opening = message(
            pb.CompareRequest, {"first": question.model, "second": pinned(rival), "score": score}
        )
        reply = self._judge("Compare", opening, question)
        return reply if raw else results.comparison(reply)

    def drift(self, model: Model, rows: Any, *, raw: bool = False, **notation: Any) -> Any:
        """How the rows, and the predictions for them, differ from the training table."""
        question = self._question(model, rows, only_notation(notation))
        reply = self._judge("Drift", pb.DriftRequest(model=question.model), question)
        return reply if raw else results.drift(reply)

    def report(
        self, model: Model, rows: Any = None, path: File | None = None, **notation: Any
    ) -> Page:
        """A web page about a model, with the drift of any rows and their scores."""
        written, first = only_notation(notation), pb.ReportRequest(model=reference(model))
        if rows is None:
            page = self._transport.call("Report", lambda: iter([first])).html
        else:
            question = self._question(model, rows, written)
            question.include_target(needed=False)
            page = self._judge("Report", pb.ReportRequest(model=question.model), question).html
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return Page(page)

    def read_table(self, model: Model, rows: Any, **notation: Any) -> pd.DataFrame:
        """The rows as a model reads them: money as numbers, say, and classes in its spelling."""
        info = self.describe(model)
        table = self._rows(rows, info)
        tables = Tables.of(table, table.columns, only_notation(notation))
        parts = []
        for batch in tables.batches():
            request = pb.ReadTableRequest(model=pinned(info))
            tables.fill(request.table, batch)
            parts.append(answers.table(self._transport.call("ReadTable", request).table, info))
        return answers.join(parts, table.labels())

    def suggest(self, model: Model, rows: Any, pending: Any = None, **options: Any) -> pd.Series:
        """The scores of the rows to try next, indexed as `rows` is.

        With several targets, `goal` is such as {"yield": "maximize", "cost": "minimize"}.
        `require` is such as "cost < 5".
        """
        question = self._question(model, rows, take_notation(dict(options)))
        options["candidates"] = question.tables.whole()
        chosen = self._suggest(question.info, pending, options).suggestions
        index = question.rows.labels()[[each.row - 1 for each in chosen]]
        return pd.Series([each.score for each in chosen], index, name="score")

    def search(
        self, model: Model, ranges: Mapping[str, Any], pending: Any = None, **options: Any
    ) -> pd.DataFrame:
        """The settings to try next, with their score, mean and sd.

        Each predictor needs a range: (low, high), which "log" and "whole" may follow, a list of
        categories, or one value.
        """
        info = self.describe(model)
        options["ranges"] = [
            search_range(info, column, values) for column, values in ranges.items()
        ]
        options["candidates"] = pb.Table(notation=take_notation(dict(options)))  # for the lists
        return answers.settings(self._suggest(info, pending, options), info)

    def _question(
        self, model: Model, rows: Any, notation: pb.Notation | None, bad_rows: int = 0
    ) -> Question:
        info = self.describe(model)
        return Question(info, self._rows(rows, info, bad_rows=bad_rows), notation)

    def _answer(
        self,
        model: Model,
        rows: Any,
        notation: pb.Notation | None,
        bad_rows: int,
        ask: Callable[[Question], pd.DataFrame],
    ) -> pd.DataFrame:
        """Asks by a name's last description, and describes it again only if that proves stale."""
        if not isinstance(model, str):
            return ask(self._question(model, rows, notation, bad_rows))
        table, known = self._rows(rows, model, bad_rows=bad_rows), self._described.get(model)
        if known and table.length <= FEW_ROWS:
            with contextlib.suppress(OtherVersion, errors.InvalidInput):
                return ask(Question(known, table, notation, model))
        if len(self._described) >= REMEMBERED_MODELS:
            self._described.clear()
        info = self._described[model] = self.describe(model)
        return ask(Question(info, table, notation))

    def _labels(self, question: Question, info: pb.ModelInfo) -> answers.Labels:
        """The API's labels are all text, so their type is that of the target as last seen here."""
        rows = question.rows
        if any(map(cells.label, rows.columns.get(info.target, ()))):
            return answers.Labels(info, rows.holds_strings(info.target))
        return answers.Labels(info, (question.info.name, info.target) in self._labelled_by_strings)

    def _judge(self, method: str, first: Any, question: Question) -> Any:
        question.include_counts(question.info)
        messages = question.tables.stream(first)
        return self._transport.call(method, messages, repeatable=method != "Monitor")

    def _suggest(self, info: pb.ModelInfo, pending: Any, fields: dict[str, Any]) -> Any:
        notation = take_notation(fields)
        if pending is not None and (runs := self._rows(pending, info)).length and runs.columns:
            fields["pending"] = Question(info, runs, notation).tables.whole()
        request = suggest_request(fields | {"model": pinned(info)})
        return self._transport.call("Suggest", request)
