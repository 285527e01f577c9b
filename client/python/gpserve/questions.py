"""Rows to put to a model, and the gathering of its answers."""

import collections
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd

from . import answers, errors
from .rows import Rows
from .tables import Tables
from .transport import Transport
from .v1 import gpserve_pb2 as pb

CALLS_IN_FLIGHT = 3


class OtherVersion(Exception):
    """A name or an alias has moved since it was described."""


def pinned(info: pb.ModelInfo) -> str:
    return f"{info.name}@{info.version}"


class Question:
    """The columns of some rows that one version of a model uses."""

    def __init__(
        self, info: pb.ModelInfo, rows: Rows, notation: pb.Notation | None, model: str = ""
    ) -> None:
        self.info = info
        self.rows = rows
        self.model = model or pinned(info)
        self.tables = Tables.of(rows, [], notation)
        self.include_predictors(info)

    def include_predictors(self, info: pb.ModelInfo) -> None:
        # Without one of these, every row is of a new group.
        groups = {info.options.group, *info.options.groups}
        for column in info.columns:
            if column.kind != pb.COLUMN_KIND_IGNORED:
                self.include(column.name, needed=column.name not in groups)

    def include_counts(self, info: pb.ModelInfo) -> None:
        """Without their column, each row is one observation."""
        if info.options.count:
            self.include(info.options.count, needed=False)

    def include_target(self, needed: bool = True) -> None:
        """Also the marks of censoring, without which a target cannot be scored."""
        found = self.include_targets(needed)
        if found and self.info.options.censored:
            self.include(self.info.options.censored, needed)

    def include_targets(self, needed: bool) -> list[str]:
        """Returns those that the rows have."""
        names = [each.target for each in answers.each_target(self.info)]
        return [name for name in names if self.include(name, needed)]

    def include(self, name: str, needed: bool = True) -> list[str]:
        """Sends a column too, and returns its names in the rows."""
        found = self.rows.named(name)
        if needed and not found and not (self.rows.length or self.rows.columns):
            self.tables.columns[name] = []
        elif needed and not found:
            raise errors.invalid_column(name, f"{pinned(self.info)} needs a column named {name!r}")
        self.tables.columns.update(self.rows.encode(found))
        return found

    def ask(
        self,
        transport: Transport,
        method: str,
        request: Any,
        tabulate: Callable[[Any], answers.Columns],
        answer_width: int,
        keep: str | Sequence[str] = (),
    ) -> pd.DataFrame:
        """Sends `request` with each batch, and joins what `tabulate` makes of the replies."""
        kept = {name: self._column(name) for name in ([keep] if isinstance(keep, str) else keep)}
        request.model = self.model
        reasons: dict[int, str] = {}

        def send(batch: range) -> tuple[answers.Columns, dict[str, int]]:
            part = type(request)()
            part.CopyFrom(request)
            part.first_row += batch.start
            self.tables.fill(part.table, batch)
            reply = transport.call(method, part)
            if reply.model.version != self.info.version:
                raise OtherVersion
            reasons.update({batch.start + bad.row - 1: bad.reason for bad in reply.bad_rows})
            # To the server, a table without columns has at least one row.
            columns = {name: each[: len(batch)] for name, each in tabulate(reply).items()}
            return columns, dict(getattr(reply, "unseen_categories", {}))

        parts, unseen = zip(*_in_order(send, self.tables.batches(answer_width)), strict=True)
        if any(unseen):
            counts = sum(map(collections.Counter, unseen), collections.Counter[str]())
            listed = ", ".join(f"{count} in {name!r}" for name, count in sorted(counts.items()))
            message = f"{pinned(self.info)} never saw the categories of some cells: {listed}"
            errors.warn(message, errors.UnseenCategoryWarning)
        if request.bad_rows == pb.BAD_ROWS_FLAG:
            frame = answers.with_bad_rows(parts, reasons, self.rows.labels())
        else:
            frame = answers.join(parts, self.rows.labels())
        for position, (name, column) in enumerate(kept.items()):
            frame.insert(position, f"input_{name}" if name in frame else name, column)
        return frame

    def _column(self, name: str) -> Any:
        """Without its index, which may repeat."""
        if len(found := self.rows.named(name)) != 1:
            raise errors.invalid_column(name, f"there is no column {name!r} to keep")
        return pd.Series(self.rows.columns[found[0]]).array


def _in_order(send: Callable[[range], Any], batches: list[range]) -> list[Any]:
    if len(batches) == 1:
        return [send(batches[0])]
    pool = ThreadPoolExecutor(CALLS_IN_FLIGHT)
    try:
        return list(pool.map(send, batches))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # After Ctrl-C, nothing is waited for.
