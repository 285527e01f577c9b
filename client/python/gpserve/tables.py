"""Encoded columns as the API's tables, in batches that each fit in a message."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import errors, files
from .cells import Cells, Floats, Mixed
from .rows import Rows
from .v1 import gpserve_pb2 as pb

BYTES_IN_A_MESSAGE = 900_000  # under the least that a server can be set to take
BYTES_OF_A_NUMBER = 8
BYTES_ROUND_TEXT = 3


def take_notation(keywords: dict[str, Any]) -> pb.Notation | None:
    """Removes the keywords that say how cells are written."""
    stated = {
        name: value
        for name in ("na", "not_na", "date_format", "decimal_mark")
        if (value := keywords.pop(name, None)) is not None
    }
    for name in stated.keys() & {"na", "not_na"}:
        stated[name] = [str(marker) for marker in np.array(stated[name], dtype=object).flat]
    return pb.Notation(**stated) if stated else None


def only_notation(keywords: dict[str, Any]) -> pb.Notation | None:
    notation = take_notation(keywords)
    if keywords:
        raise TypeError(f"unexpected keyword argument {next(iter(keywords))!r}")
    return notation


def with_decimal_mark(notation: pb.Notation | None, mark: str | None) -> pb.Notation | None:
    """A mark that is stated already stays."""
    if mark is None:
        return notation
    merged = pb.Notation(decimal_mark=mark)
    merged.MergeFrom(notation or pb.Notation())
    return merged


@dataclass(frozen=True)
class Tables:
    columns: dict[str, Cells]
    length: int
    notation: pb.Notation | None = None
    verbatim: bool = False
    bad_rows: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows, names: Iterable[str], notation: pb.Notation | None) -> "Tables":
        notation = with_decimal_mark(notation, rows.attrs.get(files.DECIMAL_MARK))
        bad_rows = rows.attrs.get(files.BAD_ROWS, {})
        return cls(rows.encode(names), rows.length, notation, not rows.is_from_file, bad_rows)

    def batches(self, answer_width: int = 0) -> list[range]:
        """One range of rows or more, with room for so many numbers in each row's answer."""
        text = {name: each for name, each in self.columns.items() if isinstance(each, list)}
        sizes = [_sizes(name, each) for name, each in text.items()]
        if self.length <= 1:
            return [range(self.length)]
        numbers = sum(type(each) is not list for each in self.columns.values()) + answer_width + 1
        fixed = BYTES_OF_A_NUMBER * numbers + BYTES_ROUND_TEXT * len(text)
        ends = np.cumsum(sum(sizes, np.full(self.length, fixed)))
        batches = [range(0)]
        while (start := batches[-1].stop) < self.length:
            sent = ends[start - 1] if start else 0
            stop = int(np.searchsorted(ends, sent + BYTES_IN_A_MESSAGE, side="right"))
            batches.append(range(start, max(stop, start + 1)))
        return batches[1:]

    def fill(self, table: pb.Table, batch: range) -> None:
        table.row_count = len(batch)
        if self.notation:
            table.notation.CopyFrom(self.notation)
        for row in filter(batch.__contains__, self.bad_rows):
            table.bad_rows.add(row=row - batch.start + 1, reason=self.bad_rows[row])
        add = table.columns.add
        for name, column in self.columns.items():
            cells = column[batch.start : batch.stop]
            if isinstance(cells, list):
                added = add(name=name, text=cells, verbatim=self.verbatim)
                if isinstance(column, Mixed):
                    added.MergeFromString(_packed(column.numbers[batch.start : batch.stop]))
            elif len(cells) == 1:
                add(name=name, numbers=cells.tolist())
            else:
                add(name=name).MergeFromString(_packed(cells))

    def whole(self) -> pb.Table:
        table = pb.Table()
        self.fill(table, range(self.length))
        return table

    def stream(self, first: Any) -> Callable[[], Iterator[Any]]:
        """Starts a stream of messages like `first`, each with a chunk, as often as it is called."""
        batches = self.batches()  # Here, because gRPC would swallow an error inside the stream.

        def messages() -> Iterator[Any]:
            for batch in batches:
                message = type(first)()
                if not batch.start:
                    message.CopyFrom(first)
                self.fill(message.chunk, batch)
                yield message

        return messages


def _sizes(name: str, cells: Sequence[str]) -> Any:
    try:
        return np.fromiter(map(len, map(str.encode, cells)), np.int64, len(cells))
    except UnicodeEncodeError as error:
        raise errors.invalid_column(name, f"column {name!r} is not valid text: {error}") from None


def _packed(values: Floats) -> bytes:
    """The wire form of Column.numbers. Protobuf parses it far faster than it takes floats."""
    header, size = bytearray([pb.Column.NUMBERS_FIELD_NUMBER << 3 | 2]), 8 * len(values)
    while size > 0x7F:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size]) + values.astype("<f8", copy=False).tobytes()
