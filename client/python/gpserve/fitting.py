"""The calls that fit models."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd
from grpc import StatusCode

from . import answers, cells, errors, files, partitions, results
from .catalog import Catalog, Model, reference
from .options import fit_options
from .progress import Progress, watch
from .rows import Rows, as_rows
from .tables import Tables, only_notation, take_notation, with_decimal_mark
from .transport import Transport
from .v1 import gpserve_pb2 as pb

LONGEST_IGNORED_CELL = 64


class Fitting(Catalog):
    """Each request gets an id, if it has none, so that a retry never stores a second version."""

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._labelled_by_strings: set[tuple[str, str]] = set()  # models and their targets

    def fit(
        self,
        name: str,
        rows: Any,
        target: str | Sequence[str] = "",
        request_id: str = "",
        like: Model = "",
        *,
        progress: Progress = None,
        max_rows: int | None = None,
        **options: Any,
    ) -> pb.ModelInfo:
        """Fits a new version of `name`. Columns of dtype category are declared categorical.

        A list of targets gives one model of their joint distribution. `like` is a model whose
        target and options stand wherever none is stated. `progress` is True or False for a bar, or
        a function of the share that is done and the stage. A frame of Spark or Dask is streamed,
        and is sampled if it has more than `max_rows`.
        """
        notation = take_notation(options)
        named: Any = target
        targets = list(map(cells.label, named if pd.api.types.is_list_like(named) else [named]))
        request = pb.FitRequest(
            name=name,
            # A server that predates `targets` still knows `target`.
            target=targets[0] if len(targets) == 1 else "",
            targets=targets if len(targets) > 1 else [],
            options=fit_options(options),
            request_id=request_id or uuid.uuid4().hex,
            like=reference(like),
        )
        if frame := partitions.distributed(rows):
            with partitions.at_most(frame, max_rows, request.options.seed) as parts:
                table, info = self._fit_parts(request, parts, notation, progress)
        elif max_rows is not None:
            raise ValueError("max_rows is only for frames of Spark or Dask")
        else:
            table, tables = self._training_tables(request, rows, notation)
            messages = tables.stream(pb.FitStreamRequest(fit=request))
            info = self._learn("FitStream", messages, name, progress)
        for each in answers.each_target(info):
            if any(map(table.holds_strings, table.named(each.target))):
                self._labelled_by_strings.add((name, each.target))
            else:
                self._labelled_by_strings.discard((name, each.target))
        return info

    def update(
        self,
        model: Model,
        rows: Any,
        request_id: str = "",
        *,
        progress: Progress = None,
        **notation: Any,
    ) -> pb.ModelInfo:
        """A new version, from these rows and those of one that was fitted with updatable=True."""
        info = self.describe(model)
        table = self._rows(
            rows, info, bad_rows=info.stated_options.bad_rows, warning=errors.FitWarning
        )
        tables = _tables(table, info.options.ignore, only_notation(notation))
        first = pb.UpdateRequest(model=reference(model), request_id=request_id or uuid.uuid4().hex)
        first.only_if_latest = not isinstance(model, str)
        updated: pb.ModelInfo = self._learn("Update", tables.stream(first), info.name, progress)
        return updated

    def backtest(
        self,
        rows: Any,
        target: str = "",
        like: Model = "",
        *,
        origins: int = 0,
        horizon: int = 0,
        season: float | None = None,
        progress: Progress = None,
        raw: bool = False,
        **options: Any,
    ) -> Any:
        """Fits at several origins, and scores each fit on the rows that follow. It stores nothing.

        Other keywords are those of `fit`, and must name the `time`. It gives the columns of
        `gpserve backtest`, or with `raw` the API's message.
        """
        notation = take_notation(options)
        fit = pb.FitRequest(
            target=cells.label(target), options=fit_options(options), like=reference(like)
        )
        _, tables = self._training_tables(fit, rows, notation)
        first = pb.BacktestRequest(
            target=fit.target,
            options=fit.options,
            like=fit.like,
            origins=origins,
            horizon=horizon,
            season=season,
        )
        result = self._learn("Backtest", tables.stream(first), "backtest", progress)
        return result if raw else results.backtest(result)

    def _fit_parts(
        self,
        request: pb.FitRequest,
        parts: partitions.Parts,
        notation: pb.Notation | None,
        progress: Progress,
    ) -> tuple[Rows, pb.ModelInfo]:
        """Holds one part at a time. The first stands for all in what its dtypes declare."""
        first = next(filter(len, parts()), None)
        if first is None:
            raise errors.InvalidInput("the frame has no rows", StatusCode.INVALID_ARGUMENT)
        table, _ = self._training_tables(request, first, notation)
        failures: list[Exception] = []

        def messages() -> Iterator[pb.FitStreamRequest]:
            yield pb.FitStreamRequest(fit=request)
            try:
                for part in filter(len, parts()):
                    tables = _tables(as_rows(part), request.options.ignore, notation)
                    yield from tables.stream(pb.FitStreamRequest())()
            except Exception as failure:
                failures.append(failure)  # gRPC cancels the call, and swallows the cause.
                raise

        try:
            return table, self._learn("FitStream", messages, request.name, progress)
        except errors.Error:
            if failures:
                raise failures[-1] from None
            raise

    def _training_tables(
        self, request: pb.FitRequest, source: Any, notation: pb.Notation | None
    ) -> tuple[Rows, Tables]:
        """It also completes the request's options."""
        earlier = self.describe(request.like) if request.like else pb.ModelInfo()
        target = _targets(request, earlier)[0]
        bad_rows = request.options.bad_rows or earlier.stated_options.bad_rows
        rows = self._rows(source, target=target, bad_rows=bad_rows, warning=errors.FitWarning)
        if not earlier.notation.decimal_mark:
            notation = with_decimal_mark(notation, rows.attrs.get(files.LIKELY_DECIMAL_MARK))
        ignored = [*request.options.ignore, *earlier.stated_options.ignore]
        tables = _tables(rows, ignored, notation)
        _declare_dtypes(request, earlier, rows, tables)
        return rows, tables

    def _learn(self, method: str, messages: Any, name: str, progress: Progress) -> Any:
        outcome = self._transport.call(method, messages, watch(name, progress))
        for warning in outcome.warnings:
            errors.warn(warning, errors.FitWarning)
        return outcome


def _targets(request: pb.FitRequest, like: pb.ModelInfo) -> list[str]:
    stated = [request.target] if request.target else list(request.targets)
    return stated or [each.target for each in answers.each_target(like)]


def _tables(rows: Rows, ignored: Iterable[str], notation: pb.Notation | None) -> Tables:
    """Ignored columns lose their long cells. The short ones may show a total or a second header."""
    tables = Tables.of(rows, rows.columns, notation)
    columns = tables.columns
    for name in {each for stated in ignored for each in rows.named(stated)}:
        if isinstance(column := columns[name], list):
            columns[name] = [cell if len(cell) <= LONGEST_IGNORED_CELL else "" for cell in column]
    return tables


def _declare_dtypes(request: pb.FitRequest, like: pb.ModelInfo, rows: Rows, tables: Tables) -> None:
    """States in the options what the dtypes say and the cells cannot, unless it is stated."""
    options, inherited, targets = request.options, like.stated_options, _targets(request, like)
    stated = [
        *targets,
        *options.categorical,
        *options.ignore,
        *options.text,
        *inherited.categorical,
        *inherited.ignore,
        *inherited.text,
    ]
    categorical = {name for name, column in rows.columns.items() if cells.is_categorical(column)}
    options.categorical.extend(sorted(categorical.difference(*map(rows.named, stated))))
    named = [name for target in targets for name in rows.named(target)]
    for name in [] if options.task or inherited.task else named:
        sent = tables.columns[name]
        are_digits = isinstance(sent, list) and cells.all_match(cells.DIGITS, sent)
        if name in categorical or (are_digits and rows.holds_strings(name)):
            if len(targets) > 1:
                options.categorical.append(name)
            else:
                options.task = pb.TASK_CLASSIFY
