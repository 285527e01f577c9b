import os
import signal

import clusters
import dask.dataframe as dd
import numpy as np
import pandas as pd

from gpserve.sklearn import Classifier, Density


def test_map_partitions_takes_an_estimators_methods(dask, sales):
    rows = sales[["price", "colour"]]
    frame, kept = dd.from_pandas(rows, npartitions=4), rows[100:]
    frame = frame.map_partitions(lambda part: part[part.index >= 100])  # One is now empty.
    classifier, density = Classifier().fit(rows, sales["size"]), Density().fit(rows, sales.sold)
    found = frame.map_partitions(classifier.predict_proba).compute()
    np.testing.assert_allclose(found, classifier.predict_proba(kept), rtol=1e-6)
    assert list(frame.map_partitions(classifier.predict).compute()) == list(
        classifier.predict(kept)
    )
    found = frame.map_partitions(density.describe).compute()
    pd.testing.assert_frame_equal(found, density.describe(kept), rtol=1e-6)


def test_map_partitions_takes_a_clients_methods(dask, client, sales):
    info = client.fit("m", sales.drop(columns="sold"), "size")
    frame = dd.from_pandas(sales, npartitions=3)
    for model in "m", info:
        found = dd.map_partitions(client.predict, model, frame, keep="price").compute()
        expected = client.predict("m", sales, keep="price")
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-6)


def test_no_row_is_lost_with_a_worker(dask, sales, tmp_path):
    model, killed = Density().fit(sales[["price"]], sales.sold), tmp_path / "killed"

    def describe(part):
        answers = model.describe(part)
        if 150 in part.index and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return answers

    found = dd.from_pandas(sales[["price"]], npartitions=6).map_partitions(describe).compute()
    assert killed.exists()
    pd.testing.assert_frame_equal(found, model.describe(sales[["price"]]), rtol=1e-6)


def test_dask_listens_only_on_loopback(dask):
    assert clusters.listening_hosts() == {clusters.LOOPBACK}
