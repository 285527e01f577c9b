"""Tables in files. This finds the cells, and leaves their meaning to the server."""

import collections
import csv
import gzip
import io
import itertools
import math
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from . import cells

Record = tuple[int, Sequence[Any]]  # a line's number, and its cells

# Keys of a frame's attrs. A mark that is only likely yields to what a model has learned.
DECIMAL_MARK = "gpserve.decimal_mark"
LIKELY_DECIMAL_MARK = "gpserve.likely_decimal_mark"

SEPARATORS = "\t;,|"  # A file of one column ties under all, and the first keeps its decimal commas.
HEADER_LINES = 50
LONGEST_CELL = 16 << 20
SAMPLE_CELLS = 200_000
TOTALS = ("total", "totals", "grand total", "sum")
FEWEST_TOTALLED = 2
DIGITS_AFTER_LAST_COMMA = re.compile(r",([0-9]+)(?![0-9])[^,]*$")
NUMBER_WITH_A_COMMA = re.compile(r"[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?")
LIKE_THOUSANDS = re.compile(r"-?(?!0)[+0-9]{0,3},[0-9]{3}")
HAS_A_LETTER = re.compile(r"[^\W\d_]")


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    header: bool | int = True,
    encoding: str = "utf-8",
    separator: str | None = None,
) -> pd.DataFrame:
    """Reads CSV, TSV, .xlsx or Parquet, gzipped or not, whatever the file is called.

    Cells of text stay as they are written, but a column of plain whole numbers becomes integers.
    `sheet` is a name, or a number from 1. `header` is the number of the line of names, True to find
    it, or False if there is none.
    """
    data = Path(path).expanduser().read_bytes()
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
            return _parquet(data)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise ValueError("this is an .xls workbook, or has a password; save it as plain .xlsx")
        if data.startswith(b"PK\x03\x04"):
            frame = _tabulate(_sheet_records(data, sheet), header)
            frame.attrs[DECIMAL_MARK] = "."
            return frame
        return _delimited(_decode(data, encoding), separator, header)
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from None


def _parquet(data: bytes) -> pd.DataFrame:
    from pyarrow import parquet  # Optional, and slow to import.

    # As floats, long integers beside a null would lose digits.
    return parquet.ParquetFile(io.BytesIO(data)).read().to_pandas(integer_object_nulls=True)


def _delimited(text: str, separator: str | None, header: bool | int) -> pd.DataFrame:
    separator = separator or _separator(text)
    frame = _tabulate(list(_records(text, separator)), header)
    # Spreadsheets separate with semicolons exactly where the comma is decimal.
    if separator == ";" and any(map(NUMBER_WITH_A_COMMA.fullmatch, _first_with_commas(frame))):
        frame.attrs[DECIMAL_MARK] = ","
    elif separator == "," and not any(map(_comma_cannot_group, _first_with_commas(frame))):
        frame.attrs[LIKELY_DECIMAL_MARK] = "."
    return frame


def _first_with_commas(frame: pd.DataFrame) -> Iterator[str]:
    """The cells by which the command line judges the decimal mark too."""
    sample = frame.head(math.ceil(SAMPLE_CELLS / max(frame.shape[1], 1))).to_numpy(dtype=object)
    return (cell.strip() for cell in sample.flat if isinstance(cell, str) and "," in cell)


def _comma_cannot_group(cell: str) -> bool:
    if not (digits := DIGITS_AFTER_LAST_COMMA.search(cell)):
        return False
    is_number = bool(NUMBER_WITH_A_COMMA.fullmatch(cell))
    return len(digits[1]) != 3 or (is_number and not LIKE_THOUSANDS.fullmatch(cell))


def _decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not {encoding}; name the file's encoding, as in "
            'gpserve.read(path, encoding="latin-1")'
        ) from None


def _records(text: str, separator: str, strict: bool = True) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for record in reader:
            if record:
                yield start, record
            start = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {start} has a stray or unclosed quote: {error}") from None


def _separator(text: str) -> str:
    """The one that splits a header of words, and the most lines to its width."""

    def merit(separator: str) -> tuple[int, int]:
        first = list(itertools.islice(_records(text[: 1 << 20], separator, False), HEADER_LINES))
        names = first[_find_header(first)][1] if first else []
        words = sum(1 for name in names if HAS_A_LETTER.search(name))
        # Without words it may be a table that has no header, if it starts on the first line.
        if len(names) < 2 or not (words or names is first[0][1]):
            return 0, 0
        return sum(len(record) == len(names) for _, record in first), words

    return max(SEPARATORS, key=merit)


def _sheet_records(data: bytes, sheet: str | int | None) -> list[Record]:
    import openpyxl  # Optional, and slow to import.

    try:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except Exception as error:  # Its faults come as the errors of zipfile, XML and dict alike.
        raise ValueError(f"this is not an .xlsx workbook: {error}") from None
    names = [each.title for each in book.worksheets]
    chosen = dict(enumerate(names, 1)).get(sheet) if isinstance(sheet, int) else sheet
    listed = ", ".join(map(repr, names))
    if sheet is not None:
        if chosen not in names:
            raise ValueError(f"there is no sheet {sheet!r}; it has {listed}")
        return _records_of(book[chosen])
    visible = (each for each in book.worksheets if each.sheet_state == "visible")
    filled = filter(None, map(_records_of, visible))
    only: list[Record] = next(filled, [])
    if any(filled):
        raise ValueError(
            f"it has several sheets, {listed}; name one, as in gpserve.read(path, sheet=1)"
        )
    return only


def _records_of(sheet: Any) -> list[Record]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    rows = [list(map(_shown, row)) for row in sheet.rows]
    while rows and not _filled(rows[-1]):
        rows.pop()
    width = max(map(len, rows), default=0)
    return [(line, [*row, *[None] * (width - len(row))]) for line, row in enumerate(rows, 1)]


def _shown(cell: Any) -> Any:
    """A sheet holds 0.28 where it shows 28%, and where a file of text would say so."""
    unquoted = re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
    is_percent = type(cell.value) in (int, float) and "%" in unquoted
    return f"{100 * cell.value:.15g}%" if is_percent else cell.value


def _filled(record: Sequence[Any]) -> int:
    return sum(1 for cell in record if cell is not None and str(cell).strip())


def _find_header(records: Sequence[Record]) -> int:
    """The first record that fills most of the usual width. Those above it are titles."""
    first = [record for _, record in records[:HEADER_LINES]]
    widths = collections.Counter(map(len, first))
    usual = max(widths, key=lambda width: (widths[width], width))
    # An index has no name, so the first cell counts whenever another does.
    filled = [
        _filled(each[1:]) + bool(_filled(each)) if len(each) >= usual else 0 for each in first
    ]
    fullest = max(count for count, each in zip(filled, first, strict=True) if len(each) == usual)
    return next((at for at, count in enumerate(filled) if 2 * count > fullest), 0)


def _tabulate(records: list[Record], header: bool | int) -> pd.DataFrame:
    if not records:
        raise ValueError("it is empty; it needs a line of column names, then rows")
    if header is False:
        names: Sequence[Any] = [f"column{at + 1}" for at in range(len(records[0][1]))]
    else:
        lines = [line for line, _ in records]
        if header is not True and header not in lines:
            raise ValueError(f"there is no line {header} for the header; lines count from 1")
        at = _find_header(records) if header is True else lines.index(header)
        names, records = records[at][1], records[at + 1 :]
    rows = list(_rows(_data(records, names), names))
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    named: dict[str, Any] = {}
    for name, column in zip(names, columns, strict=False):
        if name := cells.label(name).strip():
            spellings = itertools.chain([name], (f"{name}.{count}" for count in itertools.count(1)))
            named[next(each for each in spellings if each not in named)] = _series(column)
    return pd.DataFrame(named)


def _data(records: list[Record], names: Sequence[Any]) -> list[Record]:
    """Leaves out a repeated header with the titles and totals above it, and what ends the file."""
    if len(names) == 1:  # A lone column may well hold its own name, or nothing.
        return records
    data: list[Record] = []
    for line, record in records:
        if record != names:
            data.append((line, record))
            continue
        while data and (_is_total(data[-1][1]) or _filled(data[-1][1]) < min(2, len(names) - 1)):
            data.pop()
    while data and not _filled(data[-1][1]):
        data.pop()
    ends_in_total = len(data) > FEWEST_TOTALLED and _is_total(data[-1][1])
    if ends_in_total and not any(_is_total(each) for _, each in data[:-1]):
        return _data(data[:-1], names)
    return data


def _is_total(record: Sequence[Any]) -> bool:
    return str(next(filter(None, record), "")).strip().lower().removesuffix(":") in TOTALS


def _rows(records: list[Record], names: Sequence[Any]) -> Iterator[Sequence[Any]]:
    width = len(names)
    for line, record in records:
        if len(record) == width:
            yield record
        elif len(record) == 1 and not _filled(record):
            continue
        elif not _filled(record) or not (_filled(record[width:]) or _filled(names[len(record) :])):
            yield [*record[:width], *[""] * (width - len(record))]
        else:
            raise ValueError(
                f"line {line} has {len(record)} cells but the header has {width}; give it one for "
                "each column, and quote any cell that holds the separator"
            )


def _series(column: Sequence[Any]) -> pd.Series:
    series = pd.Series(column, dtype=object)
    if set(map(type, column)) != {str}:
        return series.infer_objects()
    if (
        cells.all_match(cells.WHOLE_NUMBER, column) and max(map(len, column)) <= 18
    ):  # which int64 holds
        return pd.Series([int(cell) if cell else None for cell in column], dtype="Int64")
    return series
