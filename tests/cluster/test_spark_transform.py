import datetime
import decimal
import os
import signal

import clusters
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from pyspark.sql import functions

import gpserve
from gpserve.sklearn import Classifier, Density
from gpserve.spark import scoring, transform


@pytest.fixture(autouse=True)
def small_calls(monkeypatch):
    """So that a partition of these small tables takes several."""
    monkeypatch.setattr(scoring, "CELLS_IN_A_CALL", 500)


def assert_answers(scored, expected):
    """They are the last columns. Other batches may round a float's last digits otherwise."""
    found = scored.toArrow().to_pandas().iloc[:, -expected.shape[1] :]
    expected = pa.Table.from_pandas(expected).to_pandas(ignore_metadata=True)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-6)


def awkward_table(rows=200):
    """Each kind of cell, with gaps, under awkward names. Each sways the target."""
    random = np.random.default_rng(1)
    a, b, c, d, e, f = random.integers(0, 3, (6, rows)).tolist()
    start = datetime.datetime(2024, 3, 1, 22, tzinfo=datetime.UTC)
    columns = {
        "unit.price": [decimal.Decimal(each) / 10 + decimal.Decimal("1.15") for each in a],
        "a `code`": [2**60 + each for each in b],
        "day": [start.date() + datetime.timedelta(each) for each in c],
        "moment": [start + datetime.timedelta(hours=each) for each in d],
        "is new": [each > 0 for each in e],
        "wörd": [["NA", "é", "x y"][each] for each in f],
        "y": (np.sum([a, b, c, d, e, f], axis=0) + random.normal(0, 0.1, rows)).tolist(),
    }
    gaps = random.random((len(columns), rows)) < 0.05
    gaps[:, 50:100] = True  # a whole batch
    return pa.table(
        {
            name: pa.array(cells, mask=gap)
            for (name, cells), gap in zip(columns.items(), gaps, strict=True)
        }
    )


def test_answers_equal_the_servers_for_every_kind_of_cell(spark, client):
    table = awkward_table()
    info = client.fit("m", table, "y", categorical=["a `code`"])
    assert all(column.relevance > 0 for column in info.columns)
    frame = spark.createDataFrame(table).withColumn("nested", functions.array(functions.lit(1)))
    scored = transform(frame, "m", quantiles=[0.025, 0.5])
    assert scored.drop(*scored.columns[len(frame.columns) :]).toArrow() == frame.toArrow()
    assert_answers(scored, client.density("m", table, quantiles=[0.025, 0.5]))
    assert scored.where("log_density is null").count() == table["y"].null_count


def test_a_model_is_an_estimator_a_file_or_a_version(spark, client, sales, tmp_path):
    rows = sales[["price", "colour"]]
    model = Classifier().fit(rows, sales.sold > 16)
    info = model.publish(client, "m")
    file = client.export(info, tmp_path / "m.model")
    frame = spark.createDataFrame(pa.table(rows))
    for each in model, info, file, tmp_path / "m.model":
        assert_answers(transform(frame, each, client, band=0.9), client.predict("m", rows, 0.9))
    assert dict(transform(frame, model).dtypes)["label"] == "boolean"


def test_dates_point_masses_and_a_model_without_predictors(spark, client, sales):
    due = pd.Timestamp("2024-01-01") + pd.to_timedelta(sales.sold, "D")
    client.fit("dates", sales[["price"]].assign(due=due), "due")
    client.fit("masses", sales[["price"]].assign(y=sales.sold.clip(lower=15)), "y")
    client.fit("plain", sales[["sold"]], "sold")
    frame = spark.createDataFrame(pa.table(sales[["price"]]))
    for name in "dates", "masses", "plain":
        assert_answers(transform(frame, name), client.density(name, sales[["price"]]))
    assert "mass_15" in transform(frame, "masses").columns


def test_a_model_of_several_targets(spark, client, sales):
    info = client.fit("m", sales, ["sold", "size"])
    frame = spark.createDataFrame(pa.table(sales))
    for keywords in {}, {"given": "size"}, {"event": "sold > 15"}:
        assert_answers(transform(frame, info, **keywords), client.density(info, sales, **keywords))
    rows = sales[["price", "colour"]]
    assert_answers(transform(frame.drop("sold", "size"), info), client.density(info, rows))


@pytest.mark.parametrize(("classes", "kind"), [("12", "bigint"), (["False", "True"], "boolean")])
def test_a_label_has_one_type_whatever_the_targets_cells(spark, client, sales, classes, kind):
    table = sales[["price", "sold"]].assign(grade=np.where(sales.sold > 16, *classes))
    client.fit("m", table, ["sold", "grade"], categorical=["grade"])
    table.loc[:119, "grade"] = None
    frame = spark.createDataFrame(pa.table(table))
    told, untold = (transform(each, "m", samples=1) for each in (frame, frame.drop("grade")))
    assert {dict(told.dtypes)[name] for name in ("grade_label", "grade_sample_1")} == {kind}
    assert told.toArrow()["grade_label"] == untold.toArrow()["grade_label"]


def test_a_column_of_free_text(spark, client, sales):
    notes = [
        f"order {row} was {size} and came by né post" for row, size in enumerate(sales["size"])
    ]
    table = sales[["sold"]].assign(note=notes)
    info = client.fit("m", table, "sold", text=["note"])
    table.loc[:119, "note"] = None  # a whole partition
    scored = transform(spark.createDataFrame(pa.table(table)), info)
    assert_answers(scored, client.density(info, table))
    assert scored.select("mean").distinct().count() > 2


def test_empty_partitions_and_frames(spark, client, sales):
    client.fit("m", sales[["price", "size"]], "size")
    frame = spark.range(0, 8, 1, 4).withColumnRenamed("id", "price")
    assert_answers(transform(frame.where("price = 5"), "m"), client.predict("m", {"price": [5]}))
    nothing = transform(frame.where("price < 0"), "m")
    assert nothing.collect() == []
    assert nothing.columns == ["price", "label", "p_large", "p_small", "novelty"]


def test_a_bad_row_is_an_error_or_is_flagged(spark, client, sales):
    client.fit("m", sales[["price"]].assign(y=(sales.sold > 16).astype(int)), "y")
    rows = pa.table({"price": ["2", "dear", "8"]})
    frame = spark.createDataFrame(rows).coalesce(1)
    flagged = transform(frame, "m", bad_rows="flag")
    assert_answers(flagged, client.predict("m", rows, bad_rows="flag"))
    with pytest.raises(Exception, match="InvalidInput.*dear"):
        transform(frame, "m").collect()


def test_faults_show_before_any_job(spark, client, sales):
    client.fit("m", sales[["price", "size"]], "size")
    frame = spark.range(1).selectExpr("id as price", "'mine' as Label")
    with pytest.raises(gpserve.InvalidInput, match="already has a column 'label'"):
        transform(frame, "m")
    assert transform(frame, "m", prefix="m.").first()[:3] == (0, "mine", "large")
    with pytest.raises(gpserve.InvalidInput, match="needs a column named 'price'"):
        transform(frame.drop("price"), "m")
    with pytest.raises(ValueError, match="'bend' is not an option"):
        transform(frame, "m", bend=0.9)
    with pytest.raises(gpserve.NotFound):
        transform(frame, "absent")
    with pytest.raises(TypeError, match="model must be"):
        transform(frame, None)


def test_batches_are_joined_up_to_a_size():
    def lengths(cell, most_rows):
        batches = (pa.array([cell] * 2) for _ in range(5))
        return [len(each) for each in scoring._gathered(batches, ["x"], most_rows)]

    assert lengths(1.5, most_rows=4) == [4, 4, 2]
    assert lengths("x" * (scoring.BYTES_IN_A_CALL // 5), most_rows=100) == [6, 4]


def test_samples_differ_between_batches_and_repeat_with_the_seed(spark, sales):
    model = Density().fit(sales[["price"]], sales.sold)
    frame = spark.range(0, 200, 1, 2).selectExpr("5 as price")
    first, again = (transform(frame, model, samples=1, seed=3).toArrow() for _ in range(2))
    assert first == again
    assert len(first["sample_1"].unique()) == 200


def test_a_worker_loads_a_model_once(spark, sales):
    def versions(_):
        return [len(each.versions) for each in gpserve.local().models()]

    model = Density(seed=7).fit(sales[["price"]], sales.sold)
    frame = spark.range(0, 80, 1, 8).withColumnRenamed("id", "price")
    assert len(transform(frame, model).collect()) == 80
    held = spark.range(0, 8, 1, 8).select(functions.udf(versions, "array<int>")("id"))
    assert {count for (counts,) in held.collect() for count in counts} == {1}


def test_no_row_is_lost_with_an_executor(spark, client, sales, tmp_path):
    client.fit("m", sales[["price", "sold"]], "sold")
    clusters.await_executors(spark)
    ours, killed = {each.pid for each in clusters.executors()}, tmp_path / "killed"

    def kill_once(batches):
        for batch in batches:
            if 750 in batch["id"].to_pylist() and not killed.exists():
                killed.touch()
                (executor,) = ours & {each.pid for each in psutil.Process().parents()}
                os.kill(executor, signal.SIGKILL)
            yield batch

    ids = spark.range(0, 1200, 1, 4)
    frame = ids.mapInArrow(kill_once, ids.schema).selectExpr("id / 128 as price")
    assert_answers(transform(frame, "m"), client.density("m", {"price": np.arange(1200) / 128}))
    assert len(ours & {each.pid for each in clusters.executors()}) == 1


def test_spark_listens_only_on_loopback(spark):
    assert clusters.listening_hosts() == {clusters.LOOPBACK}
