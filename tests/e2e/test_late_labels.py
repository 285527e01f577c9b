"""Monitor records how a version does once its rows' targets are known."""

import pytest
from support import METRICS, pb, table
from support.cases import fit, line, refused, signs
from support.user import write_csv

VERSION = 'model="m",version="1"'


def monitor(api, rows, model="m"):
    return api.Monitor(iter([pb.MonitorRequest(model=model, chunk=rows)]))


def recent(server):
    return {name: value for name, value in server.metrics().items() if "_recent_" in name}


def test_the_metrics_follow_the_latest_labels(start_server, tmp_path):
    server = start_server(*METRICS)
    model = fit(server.api, rows=line())
    usual = server.api.Evaluate(model="m", table=line(600)).scores
    assert not recent(server)

    monitor(server.api, line(600))
    file = write_csv(tmp_path / "late.csv", x=[0] * 200, y=[2] * 200)
    assert "on its latest 800 rows" in server.cli("evaluate", "m", file, "--monitor").stderr
    wild = server.api.Evaluate(model="m", table=table(x=[0], y=[2])).scores
    gauges = server.metrics()
    assert gauges[f"gpserve_recent_loss{{{VERSION}}}"] == pytest.approx(
        0.75 * usual.log_loss + 0.25 * wild.log_loss, rel=1e-4
    )
    assert gauges[f'gpserve_recent_coverage{{level="0.9",{VERSION}}}'] == pytest.approx(
        0.75 * usual.coverage[2].observed
    )
    assert gauges[f"gpserve_claimed_loss{{{VERSION}}}"] == pytest.approx(model.held_out_loss)
    assert gauges[f'gpserve_claimed_coverage{{level="0.9",{VERSION}}}'] == pytest.approx(0.9)

    monitor(server.api, line(600))
    latest = monitor(server.api, line(600)).recent
    assert (latest.rows, latest.log_loss) == (1200, pytest.approx(usual.log_loss))
    shifted = table(x=[0] * 20, y=[5 + step / 20 for step in range(20)])
    corrected = server.api.Calibrate(iter([pb.CalibrateRequest(model="m", chunk=shifted)])).model
    assert monitor(server.api, shifted).recent.claimed_loss == corrected.calibration.loss_after
    server.api.DeleteModel(model="m")
    assert not recent(server)


def test_a_call_that_fails_records_nothing(start_server):
    server = start_server(*METRICS)
    fit(server.api)
    parts = [pb.MonitorRequest(model="m", chunk=rows) for rows in (signs(), table(x=[1], y=["?!"]))]
    with refused("INVALID_ARGUMENT", "INVALID_CELL", row="25"):
        server.api.Monitor(iter(parts))
    assert not recent(server)


def test_only_so_many_versions_are_monitored(start_server):
    server = start_server(*METRICS)
    for _ in range(66):
        fit(server.api, rows=table(y=["a", "b"] * 5))
        monitor(server.api, table(y=["a"]))
    assert sum(name.startswith("gpserve_recent_loss") for name in recent(server)) == 64
