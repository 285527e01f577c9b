"""polars, Arrow and Parquet."""

import datetime
import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

import gpserve
from gpserve import cells
from gpserve.rows import as_rows
from gpserve.sklearn import Classifier

NAN = float("nan")
MOMENT = datetime.datetime(2024, 1, 31, 9, 30, tzinfo=datetime.UTC)
COLUMNS = {
    "count": (pa.array([3, None]), [3, NAN]),
    "id": (pa.array([2**60 + 1, None]), [str(2**60 + 1), ""]),
    "price": (pa.array([Decimal("1.25"), None]), [1.25, NAN]),
    "paid": (pa.array([True, None]), ["True", ""]),
    "zip": (pa.array(["02139", None]), ["02139", ""]),
    "shop": (pa.array(["b", None]).dictionary_encode(), ["b", ""]),
    "day": (pa.array([datetime.date(9999, 12, 31), None]), ["9999-12-31", ""]),
    "at": (pa.array([MOMENT, None], pa.timestamp("s", "Asia/Tokyo")), ["2024-01-31T09:30", ""]),
    "hour": (pa.array([datetime.time(9, 30), None]), ["09:30:00", ""]),
    "wait": (pa.array([datetime.timedelta(hours=36), None]), [1.5, NAN]),
}
TABLE = pa.table({name: column for name, (column, _) in COLUMNS.items()})


def in_a_file(folder, pack=bytes):
    parquet.write_table(TABLE, folder / "table")
    (folder / "table").write_bytes(pack((folder / "table").read_bytes()))
    return folder / "table"


class Stream:
    """As a DuckDB relation is, to a reader."""

    def __arrow_c_stream__(self, requested_schema=None):
        return TABLE.__arrow_c_stream__(requested_schema)


FORMS = {
    "stream": lambda _: Stream(),
    "batch reader": lambda _: TABLE.to_reader(),
    "arrow": lambda _: TABLE,
    "arrow dtypes": lambda _: TABLE.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda _: pl.from_arrow(TABLE),
    "lazy polars": lambda _: pl.from_arrow(TABLE).lazy(),
    "polars columns": lambda _: pl.from_arrow(TABLE).to_dict(),
    "parquet": lambda folder: gpserve.read(in_a_file(folder)),
    "gzipped parquet": lambda folder: gpserve.read(in_a_file(folder, gzip.compress)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_type_is_sent_alike(form, tmp_path):
    rows = as_rows(FORMS[form](tmp_path))
    sent = {name: list(column) for name, column in rows.encode(rows.columns).items()}
    np.testing.assert_equal(sent, {name: expected for name, (_, expected) in COLUMNS.items()})
    assert [name for name, each in rows.columns.items() if cells.is_categorical(each)] == ["shop"]


def test_an_estimator_takes_polars():
    frame = pl.DataFrame({"x": range(40), "side": ["low"] * 20 + ["high"] * 20})
    model = Classifier().fit(frame.drop("side"), frame["side"])
    assert (model.info_.target, list(model.feature_names_in_)) == ("side", ["x"])
    assert list(model.predict(frame[[0, 39]])) == ["low", "high"]


def test_a_polars_series_of_very_wide_integers():
    rows = as_rows(pl.Series("id", [2**100, 1], pl.Int128))
    assert rows.encode(["id"]) == {"id": [str(2**100), "1"]}


def test_parquet_keeps_its_partitions_and_a_named_index(tmp_path):
    frame = pd.DataFrame({"id": ["a", "b"], "x": [0.5, 1.5], "year": [2023, 2024]})
    frame.set_index("id").to_parquet(tmp_path / "file")
    frame.to_parquet(tmp_path / "folder", partition_cols=["year"])
    for name in "file", "folder":
        assert gpserve.read(tmp_path / name).to_dict("list") == frame.to_dict("list")


def test_a_small_parquet_file_of_very_many_cells_is_refused(tmp_path):
    parquet.write_table(pa.table({"x": pa.nulls(20_000_000, pa.int8())}), tmp_path / "file")
    with pytest.raises(ValueError, match="over the limit"):
        gpserve.read(tmp_path / "file")
