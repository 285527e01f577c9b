"""Client.fit on the frames of both libraries."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dask import config

import gpserve
from gpserve import partitions
from gpserve.sklearn import Density


@pytest.fixture(params=["dask", "spark"])
def spread(request):
    """Gives a pandas frame to the library, in partitions of which the first is empty."""
    cluster = request.getfixturevalue(request.param)

    def by_spark(table):
        frame = cluster.createDataFrame(pa.table(table))
        return frame.where("rand(0) < 0").coalesce(1).union(frame)

    def by_dask(table):
        frame = dd.from_pandas(table, npartitions=4)
        return dd.concat([dd.from_pandas(table[:0], npartitions=1), frame])

    return by_spark if request.param == "spark" else by_dask


def test_a_streamed_fit_is_that_of_the_whole_table(spread, client, sales):
    table = sales.drop(columns="size").rename(columns={"price": "unit.price"})
    table.loc[:119, "colour"] = None  # whole partitions
    frame = spread(table)
    streamed, whole = (client.fit("m", rows, "sold", na=["blue"]) for rows in (frame, table))
    assert (streamed.rows, streamed.columns) == (240, whole.columns)
    pd.testing.assert_frame_equal(client.density(streamed, frame), client.density(whole, table))


def test_past_the_limit_a_fit_takes_a_sample_and_says_so(spread, client, sales):
    frame = spread(sales[["price", "sold"]])
    with pytest.warns(gpserve.FitWarning, match="240 rows.*sample of 50, with seed 4"):
        assert client.fit("m", frame, "sold", max_rows=50, seed=4).rows == 50


def test_a_sample_is_seeded_even_and_in_order(spread):
    frame = partitions.distributed(spread(pd.DataFrame({"id": range(1000)})))

    def sample(seed):
        with partitions.at_most(frame, 200, seed) as parts:
            return pd.concat(parts()).id.tolist()

    first = sample(1)
    assert first == sample(1) != sample(2**64 - 1)
    assert len(first) == 200 and first == sorted(set(first))
    assert np.histogram(first, 4, (0, 1000))[0].min() > 30


def test_bad_frames_and_limits(spread, client, sales):
    with pytest.raises(gpserve.InvalidInput, match="no rows"):
        client.fit("m", spread(sales[:0]), "sold")
    with pytest.raises(ValueError, match="max_rows must be"):
        client.fit("m", spread(sales), "sold", max_rows=0)
    with pytest.raises(ValueError, match="only for frames of Spark or Dask"):
        client.fit("m", sales, "sold", max_rows=10)


def test_an_estimator_collects_the_frame(spread, sales):
    model = Density().fit(spread(sales[["price", "colour"]]), sales.sold)
    assert (model.info_.rows, list(model.feature_names_in_)) == (240, ["price", "colour"])


def test_a_failure_in_mid_stream_is_raised_and_stores_nothing(dask, client, sales):
    table = sales.assign(colour=[b"red"] * 239 + [b"\xff"])
    with config.set({"dataframe.convert-string": False}):
        frame = dd.from_map(lambda start: table[start : start + 120], [0, 120], meta=table[:0])
    with pytest.raises(gpserve.InvalidInput, match="column 'colour'"):
        client.fit("m", frame, "sold")
    client.fit("later", sales, "size")  # Fits run in order of arrival.
    assert [each.name for each in client.models()] == ["later"]
