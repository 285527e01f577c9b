import datetime
import re

import clusters
import pandas as pd
import pyarrow as pa
import pytest

import gpserve
from gpserve.spark import fit_each, transform
from gpserve.spark.fitting import model_name

LARGE_TYPES = "spark.sql.execution.arrow.useLargeVarTypes"


def shops(spark, sales, keys):
    table = sales[["price", "sold"]].assign(shop=keys * (len(sales) // len(keys)))
    return table, spark.createDataFrame(pa.table(table))


def test_each_key_gets_the_model_of_its_rows_and_a_failure_stops_no_other(spark, client, sales):
    sales.loc[3::4, "sold"] = None
    table, frame = shops(spark, sales, ["north", "São Paulo/2", None, "closed"])
    with pytest.warns(gpserve.FitWarning, match="1 of 4 keys failed"):
        fits = fit_each(frame, by="shop", target="sold", name="sales", publish=client, seed=3)
    found = {row.shop: row for row in fits.collect()}
    closed = found.pop("closed")
    assert "sold" in closed.error and closed.model is None and closed.version is None
    assert found["north"].name == "sales-north"
    assert {each.name for each in client.models()} == {row.name for row in found.values()}
    for first, row in enumerate(map(found.get, ["north", "São Paulo/2", None])):
        alone = client.fit("alone", table[first::4].drop(columns="shop"), "sold", seed=3)
        assert (row.rows, row.version, row.error) == (60, 1, None)
        assert row.held_out_loss == alone.held_out_loss
        pd.testing.assert_frame_equal(client.density(row.name, sales), client.density(alone, sales))


def test_several_keys_of_awkward_names_and_types(spark):
    frame = spark.range(80).selectExpr(
        "date'2024-01-01' + int(id % 2) as `the.day`",
        "1.50 as Model",
        "double('nan') as rate",
        "sin(id) as `y.1`",
    )
    fits = fit_each(frame, ["the.day", "Model", "rate"], "y.1")
    assert fits.columns[:4] == ["the.day", "input_Model", "rate", "name"]
    found = sorted((row[0], str(row[1]), row.rows, row.error) for row in fits.collect())
    assert found == [(datetime.date(2024, 1, day), "1.50", 40, None) for day in (1, 2)]
    assert fits.rdd.getNumPartitions() == 4, "Spark must not merge small keys into one task"
    assert fit_each(frame.limit(0), "Model", "y.1").collect() == []


def test_a_key_is_any_time_or_date(spark):
    frame = spark.range(60).selectExpr(
        "if(id < 30, timestamp'2024-01-01 00:00:00Z', timestamp'9999-12-31 23:59:59Z') moment",
        "if(id < 30, date'2024-01-01', date'+10000-01-01') as day",
        "sin(id) as y",
    )
    fits = fit_each(frame, ["moment", "day"], "y")
    assert fits.where("rows = 30").select("name").distinct().count() == 2
    assert fits.select("moment", "day").subtract(frame.drop("y")).count() == 0


def test_a_session_with_arrows_large_types(spark, sales):
    spark.conf.set(LARGE_TYPES, "true")
    try:
        frame = spark.createDataFrame(pa.table(sales))
        model = fit_each(frame, "colour", "size").first().model
        assert {row.label for row in transform(frame, model).collect()} == {"large", "small"}
    finally:
        spark.conf.unset(LARGE_TYPES)


def test_a_model_of_several_targets_for_each_key(spark, client, sales):
    frame = spark.createDataFrame(pa.table(sales))
    fits = fit_each(frame, "colour", ["sold", "size"], publish=client).collect()
    assert [row.error for row in fits] == [None] * 3
    assert [each.target for each in client.describe("model-red").targets] == ["sold", "size"]


def test_names_are_valid_and_never_shared():
    keys = [[None], ["None"], [""], ["a/b"], ["a_b"], ["é"], ["è"], ["x" * 99], ["x" * 98]]
    keys += [["a-b", "c"], ["a", "b-c"], [-1], [1]]
    names = [model_name("m", key) for key in keys]
    assert len(set(names)) == len(keys)
    assert all(re.fullmatch(r"m[\w.-]{1,63}", name, re.ASCII) for name in names)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"by": "town"}, "one column named 'town'"),
        ({"by": []}, "one column or more"),
        ({"by": "sold"}, "not the target"),
        ({"target": "bought"}, "no column named 'bought'"),
        ({"target": ["sold", "bought"]}, "no column named 'bought'"),
        ({"target": []}, "one column or more"),
        ({"name": "my shop"}, "name must be"),
        ({"kernal": "se"}, "not an option"),
    ],
)
def test_a_fault_of_every_key_is_an_error(spark, keywords, message):
    frame = spark.range(1).selectExpr("id as shop", "id as sold")
    with pytest.raises(ValueError, match=message):
        fit_each(frame, **{"by": "shop", "target": "sold"} | keywords)


def test_models_outlive_a_refusal_to_publish(spark, server, start_server, sales):
    reader = gpserve.Client(start_server("--read-only").address)  # on the store of `server`
    with pytest.warns(gpserve.FitWarning, match="2 of 2 keys failed"):
        fits = fit_each(shops(spark, sales, [1, 2])[1], "shop", "sold", publish=reader).collect()
    assert [row.error.startswith("not published") and bool(row.model) for row in fits] == [True] * 2


def test_each_key_is_published_once_though_an_executor_dies(spark, server, sales):
    class Saboteur(gpserve.Client):
        def import_(self, name, file):
            while victims:  # It holds fits that are not published yet.
                victims.pop().kill()
            return super().import_(name, file)

        def __reduce__(self):
            raise AssertionError("a client, with its token, must stay on the driver")

    clusters.await_executors(spark)
    victims, client = clusters.executors()[:1], Saboteur(server.address)
    assert victims
    fits = fit_each(shops(spark, sales, list(range(8)))[1], "shop", "sold", publish=client)
    assert sorted((row.shop, row.version) for row in fits.collect()) == [(k, 1) for k in range(8)]
    assert [list(each.versions) for each in client.models()] == [[1]] * 8
