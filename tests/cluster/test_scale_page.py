import re

import mlflow
from support import ROOT


def test_the_examples_of_the_page_run(spark, dask, client, tmp_path, monkeypatch):
    """Its blocks are marked `py`, since tests/docs runs those marked `python` without Spark."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    blocks = re.findall(r"```py\n(.*?)```", (ROOT / "docs/scale.md").read_text(), re.DOTALL)
    # The cluster is already running, in another folder.
    script = re.sub(r'\w+\.csv"', rf"{ROOT}/docs/examples/\g<0>", "".join(blocks))
    names = {}
    exec(script, names)

    published = {"penguins", "mass-Adelie", "mass-Chinstrap", "mass-Gentoo", "approved"}
    assert {each.name for each in client.models()} == published
    (run,) = mlflow.search_runs(output_format="list")
    assert run.data.metrics["held_out_loss"] == client.describe("approved").held_out_loss
    assert len(names["answers"].compute()) == 344
