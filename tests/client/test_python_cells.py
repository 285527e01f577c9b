"""What Python sends for each dtype, and how it cuts a table into messages."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpserve import InvalidInput, cells, tables
from gpserve.rows import as_rows
from gpserve.v1 import gpserve_pb2 as pb

PARIS = datetime.timezone(datetime.timedelta(hours=1))
NAN = float("nan")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def sent(rows):
    table = as_rows(rows)
    return {name: list(column) for name, column in table.encode(table.columns).items()}


@pytest.mark.filterwarnings("ignore:.*SparseDtype:FutureWarning")
@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([" 02139", "$1,200", None], [" 02139", "$1,200", ""]),
        (pd.array(["a", None], dtype="string"), ["a", ""]),
        (pd.array([1, None], dtype="Int64"), [1, NAN]),
        (pd.array([True, None], dtype="boolean"), ["True", ""]),
        (np.array([True, False]), ["True", "False"]),
        ([Decimal("1.25"), Decimal("NaN"), None], [1.25, NAN, NAN]),
        (np.array([2**53, -1]), [2**53, -1]),
        (np.array([2**53 + 1, 1]), ["9007199254740993", "1"]),
        (pd.array([2**63 + 1, None], dtype="UInt64"), ["9223372036854775809", ""]),
        ([7.0, "more", 0.1], ["7", "more", "0.1"]),
        (pd.Categorical([3, None, 1]), [3, NAN, 1]),
        (pd.Categorical(["b", None]), ["b", ""]),
        (pd.arrays.SparseArray([0.0, 2.0], fill_value=0), [0, 2]),
        (np.ma.array([1, 2], mask=[False, True]), [1, NAN]),
        (np.array([b"caf\xc3\xa9", b""]), ["café", ""]),
        ([datetime.date(9999, 12, 31), None], ["9999-12-31", ""]),
        (pd.to_datetime(["2024-01-31 09:30:15", None]), ["2024-01-31T09:30:15", ""]),
        ([datetime.datetime(2024, 1, 1, tzinfo=PARIS)] * 2, ["2023-12-31T23:00"] * 2),
        (pd.period_range("2024-01", periods=2, freq="M"), ["2024-01-01", "2024-02-01"]),
        ([datetime.time(9, 30), None], ["09:30:00", ""]),
        (pd.to_timedelta(["36h", None]), [1.5, NAN]),
        ([datetime.timedelta(hours=6), np.timedelta64(2, "D")], [0.25, 2]),
    ],
)
def test_each_dtype_alone_in_a_frame_and_row_by_row(column, expected):
    np.testing.assert_equal(sent({"c": column})["c"], expected)
    frame = pd.DataFrame({"c": column, "other": 0.5})
    np.testing.assert_equal(sent(frame)["c"], expected)
    alone = [sent(frame.iloc[[at]])["c"][0] for at in range(len(frame))]
    assert list(map(cells.label, alone)) == list(map(cells.label, expected))


@seeded
@given(st.lists(st.datetimes().map(lambda moment: moment.replace(microsecond=0)), min_size=1))
def test_dates_of_any_year_go_as_text_and_come_back(moments):
    text = sent({"when": np.array(moments, dtype="datetime64[s]")})["when"]
    assert text == sent({"when": moments})["when"]
    assert list(map(datetime.datetime.fromisoformat, text)) == moments
    back = cells.dates(list(map(cells.days, text)))
    assert back.astype("datetime64[s]").tolist() == moments


@seeded
@given(
    st.lists(
        st.tuples(st.floats(), st.characters(blacklist_categories=["Cs"]), st.integers(0, 200_000)),
        max_size=30,
    )
)
def test_batches_fit_in_a_message_and_hold_every_cell_once(records):
    numbers = np.array([number for number, _, _ in records])
    text = [letter * length for _, letter, length in records]
    source = tables.Tables({"number": numbers, "text": text}, len(records))
    chunks = [message.chunk for message in source.stream(pb.DriftRequest())()]
    assert max(chunk.ByteSize() for chunk in chunks) < 1 << 20
    np.testing.assert_equal([x for each in chunks for x in each.columns[0].numbers], numbers)
    assert [cell for each in chunks for cell in each.columns[1].text] == text


def test_a_single_value_fills_its_column_and_series_line_up_by_index():
    assert sent({"a": [1, 2], "b": "x"}) == {"a": [1, 2], "b": ["x", "x"]}
    assert sent({"a": pd.Series([1, 2]), "b": pd.Series([4, 3], [1, 0])})["b"] == [3, 4]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ({"a": [1, 2], "b": [1]}, "'b' must be a list of 2 values"),
        ({"a": np.ones((2, 2))}, "'a' must be a list of 2 values"),
        ({"a": [1j]}, "'a': complex"),
        ({"a": [b"\xff"]}, "'a'.*utf-8"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns are named 'a'"),
    ],
)
def test_bad_rows_are_refused_by_column(rows, words):
    with pytest.raises(InvalidInput, match=words):
        sent(rows)


def test_broken_unicode_is_refused_before_a_stream_starts():
    with pytest.raises(InvalidInput, match="'a' is not valid text"):
        tables.Tables({"a": ["\ud800"]}, 1).stream(pb.DriftRequest())


def test_a_number_beside_decimal_commas_cannot_pass_for_thousands():
    mixed = cells.encode([1.234, "2,5", "1.234", None])
    assert mixed == ["1.234", "2,5", "1.234", ""]
    np.testing.assert_equal(mixed.numbers, [1.234, np.nan, np.nan, np.nan])
    assert cells.encode([1.234, "big"]) == ["1.234", "big"]
