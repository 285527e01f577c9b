"""Prepares request_fuzzer:  cd tests && /usr/bin/python3 -m fuzz.seeds STORE CORPUS"""

import gzip
import shutil
import sys
from pathlib import Path

from support import pb, table
from support.cases import line, signs
from support.workbooks import cell, row, workbook

from golden.questions import FOLDER, ROWS


def calls(models):
    options = {"ignore": ["z"], "anchors": 4, "lower_bound": -9, "length_scale": 1, "amplitude": 1}
    yield "Fit", pb.FitRequest(name="a", target="y", table=signs(6), request_id="r")
    yield "Fit", pb.FitRequest(name="b", target="y", table=line(6), options=options)
    options = {"monotone": {"x": 1}}  # DIRECTION_UP
    yield "Fit", pb.FitRequest(name="g", target="y", table=signs(6), options=options)
    yield "Fit", pb.FitRequest(name="h", target="y", table=line(6), options=options)
    head = pb.FitStreamRequest(fit={"name": "c", "target": "y"}, chunk=signs(4))
    yield "FitStream", head, pb.FitStreamRequest(chunk=signs(2))
    yield (
        "ImportModel",
        pb.ImportModelRequest(name="d"),
        pb.ImportModelRequest(data=b"\n*\tgpserve\n"),
    )
    written = table(
        x=["$1,200.50", "(3)", "?", "7", "1e3", "9"],
        hour=[
            "31/12/2018",
            "1 Feb 2024 6:30 PM",
            "2024-01-31T09:30+01:00",
            "Jan 2024",
            "",
            "1.2.2003",
        ],
        kind=["a", "A", " a", "é", "e\u0301", "Total"],
        y=["1%", "2,5%", "4%", "8%", "3%", "5%"],
    )
    yield (
        "Fit",
        pb.FitRequest(name="e", target="Y", table=written, options={"updatable": True, "task": 3}),
    )
    yield "Update", pb.UpdateRequest(model="e", chunk=written)
    yield (
        "Backtest",
        pb.BacktestRequest(target="y", chunk=written, options={"time": "hour"}, origins=1),
    )
    yield "ReadTable", pb.ReadTableRequest(model="e", table=written)
    sheet = workbook(
        row(cell("x"), cell(0, kind="s")), row(cell(1.5, 1), cell(2)), formats=["h:mm"], texts=["y"]
    )
    for data in b'Title\nx;y\n1,5;"a"\nTotal;\n', gzip.compress(b"x,y\n1,2\n"), sheet:
        yield "ReadFile", pb.ReadFileRequest(data=data, target="y")
    yield "PredictProba", pb.PredictProbaRequest(model="e", table=written, bad_rows="BAD_ROWS_FLAG")
    yield "Report", pb.ReportRequest(model="e", chunk=written)
    both = {"model": "f", "table": written}
    yield "Fit", pb.FitRequest(name="f", targets=["x", "y"], table=written, options={"task": 3})
    event = 'x > "$5" & y <= 3% | x != 7'
    yield "ConditionalDensity", pb.ConditionalDensityRequest(**both, samples=2, event=event)
    yield "ConditionalDensity", pb.ConditionalDensityRequest(**both, given=["y"], y_from_table=True)
    yield "Evaluate", pb.EvaluateRequest(**both, options={"by": "kind"})
    yield "Explain", pb.ExplainRequest(**both, top=2)
    yield "Total", pb.TotalRequest(model="f", chunk=written, by="kind", samples=1)
    goals = {"x": 2, "y": 3}
    yield "Suggest", pb.SuggestRequest(model="f", candidates=written, goals=goals, require="y < 5%")
    yield "SetAlias", pb.SetAliasRequest(model="a@1", alias="prod")
    yield "DeleteModel", pb.DeleteModelRequest(model="b@1")
    yield "GetModel", pb.GetModelRequest(model="a@prod")
    yield "ExportModel", pb.ExportModelRequest(model="a")
    yield "ListModels", pb.ListModelsRequest(page_size=2, page_token="a")
    yield "ListVersions", pb.ListVersionsRequest(name="a")
    labelled = pb.Table(columns=[*ROWS.columns, {"name": "y", "numbers": [0, 1, 2, 3]}])
    for model in models:
        asked = {"model": model, "table": ROWS}
        yield "PredictProba", pb.PredictProbaRequest(**asked, band=0.9, first_row=1)
        for more in [
            {"y": [0, 1, 2, 3], "anomaly": True, "quantiles": [0.5], "samples": 2, "grid": [0, 1]},
            {"grid_points": 3, "band": 0.5, "moments": True},
            {"latent": True, "function_draws": 2},
        ]:
            yield "ConditionalDensity", pb.ConditionalDensityRequest(**asked, **more)
        yield "Evaluate", pb.EvaluateRequest(model=model, table=labelled)
        yield "EvaluateStream", *[pb.EvaluateStreamRequest(model=model, chunk=labelled)] * 2
        yield "Suggest", pb.SuggestRequest(model=model, candidates=ROWS, goal=2, rule=3, count=2)
        yield "Evaluate", pb.EvaluateRequest(model=model, table=labelled, options={"by": "kind"})
        yield "Compare", pb.CompareRequest(first=model, second=model, chunk=labelled)
        yield "Monitor", pb.MonitorRequest(model=model, chunk=labelled)
        yield "Calibrate", *[pb.CalibrateRequest(model=model, chunk=labelled)] * 4
        yield "Drift", pb.DriftRequest(model=model, chunk=ROWS)
    ranges = [
        {"column": "x", "high": 2},
        {"column": "hour", "high": 9, "whole": True},
        {"column": "kind", "categories": ["a"]},
    ]
    yield "Suggest", pb.SuggestRequest(model="regression", ranges=ranges, pending=ROWS)
    yield "Explain", pb.ExplainRequest(model="regression", table=ROWS, quantile=0.9)
    yield "Explain", pb.ExplainRequest(model="probit-ep", table=ROWS)


if __name__ == "__main__":
    store, corpus = map(Path, sys.argv[1:])
    files = sorted(FOLDER.glob("*.model"))
    for file in files:
        (folder := store / "models" / file.stem).mkdir(parents=True)
        shutil.copy(file, folder / "1.model")
    for number, (method, *messages) in enumerate(calls(file.stem for file in files)):
        parts = [method.encode(), *(message.SerializeToString() for message in messages)]
        (corpus / f"seed-{number}").write_bytes(b"<NEXT>".join(parts))
