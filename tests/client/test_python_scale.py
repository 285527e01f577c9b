"""What the client does for Spark and Dask that needs neither."""

import sys

import pandas as pd
import pytest
from pythons import run

from gpserve import cells


def test_only_their_frames_import_spark_and_dask():
    script = "import gpserve.sklearn, sys; gpserve.rows.as_rows([[1]]); print(*sys.modules)"
    loaded = run(sys.executable, "-c", script).split()
    assert "gpserve.partitions" in loaded
    assert not {"gpserve.spark", "pyspark", "dask"} & set(loaded)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([True, False], bool),
        ([True, False], "Sparse[bool]"),
        ([True, None, False], "boolean"),
        (["NA", None, "", "é"], "string"),
    ],
)
def test_a_typed_column_is_encoded_as_its_cells_would_be(values, dtype):
    assert cells.encode(pd.Series(values, dtype=dtype)) == cells.encode(values)
