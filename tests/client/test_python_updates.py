"""A ModelInfo that has been superseded does not lose the rows that came since."""

import pandas as pd
import pytest
from support.user import EXAMPLES

import gpserve

MCYCLE = pd.read_csv(EXAMPLES / "mcycle.csv")


@pytest.mark.parametrize("change", ["update", "calibrate"])
def test_only_the_latest_is_built_on(client, change):
    first = client.fit("m", MCYCLE[::3], "accel", task="regress", updatable=True)
    second = client.update(first, MCYCLE[1::3])
    with pytest.raises(gpserve.Error, match="not the latest"):
        getattr(client, change)(first, MCYCLE[2::3])
    assert client.update(second, MCYCLE[2::3]).rows == len(MCYCLE)
