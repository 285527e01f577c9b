"""Times each feature through RPC, Python, the command line and HTTP, on generated data.

cd tests && /usr/bin/python3 -m benchmarks.interfaces [PART]...

The parts are fits, questions, insight, serving, unusual and million.
"""

import functools
import http.client
import importlib
import json
import re
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from google.protobuf.json_format import MessageToDict
from support import Server, pb, table
from support.cases import export, import_file
from support.programs import HTTP, install_python_client

TASKS = ["classify", "density", "regress"]
QUANTILES = [0.05, 0.5, 0.95]


def generate(task, rows, seed=1):
    """The laws of model_benchmark.cc: ten columns, of which five matter and interact."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (10, rows)).round(5)
    signal = np.sin(3 * x[0] + 2 * x[1] * x[2]) + x[3] * x[4]
    if task == "classify":
        y = np.where(signal + 0.3 * random.normal(size=rows) > 0, "yes", "no")
    else:
        y = signal + 0.1 * (2 + x[0]) * random.exponential(size=rows)
    return pd.DataFrame({f"x{j}": column for j, column in enumerate(x)} | {"y": y})


def as_table(frame):
    return table(**{name: frame[name].tolist() for name in frame})


class Stage:
    """A server, and the four ways to it."""

    def __init__(self, server, folder):
        self.server, self.rpc, self.folder = server, server.api, Path(folder)
        sys.path.insert(0, str(install_python_client(self.folder)))
        self.python = importlib.import_module("gpserve").Client(server.address)
        self.models = set()

    def cli(self, *arguments):
        return self.server.cli(*arguments, text=False).stdout

    def over_http(self, method, request, frame):
        """The call, with the frame as a list of rows in place of the request's table."""
        fields = MessageToDict(request, preserving_proto_field_name=True)
        fields.pop("table", None)
        body = json.dumps(fields | {"rows": frame.to_dict("records")}).encode()
        connection = http.client.HTTPConnection(self.server.serving["http"])

        def post():
            connection.request("POST", f"/v1/{method}", body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            text = reply.read()
            assert reply.status == 200, text

        return post

    def file(self, frame):
        path = self.folder / "rows.csv"
        frame.to_csv(path, index=False)
        return path

    def model(self, task, rows):
        if (name := f"{task}{rows}") not in self.models:
            self.python.fit(name, generate(task, rows), "y", task=task)
            self.models.add(name)
        return name


def compare(title, *ways, repeats=5):
    """Prints the median milliseconds of each way. None is a feature that an interface lacks."""
    times = [way and np.median(timeit.repeat(way, number=1, repeat=repeats)) for way in ways]
    print(f"{title:42}", *(f"{1e3 * t:10.2f}" if t else f"{'-':>10}" for t in times), flush=True)


def heading(title, *columns):
    print(f"\n{title:42}", *(f"{column:>10}" for column in columns))


def time_fit(stage, task, rows):
    frame = generate(task, rows)
    file = stage.file(frame)
    options = {"task": f"TASK_{task.upper()}"}
    request = pb.FitRequest(name="m", target="y", table=as_table(frame), options=options)
    compare(
        f"{task}, {rows:,} rows",
        lambda: stage.rpc.Fit(request),
        lambda: stage.python.fit("m", frame, "y", task=task),
        lambda: stage.cli("fit", "m", file, "--target", "y", "--task", task),
        stage.over_http("Fit", pb.FitRequest(name="m", target="y", options=options), frame),
        repeats=1 if rows > 1000 else 3,
    )


def fits(stage):
    heading("Fit, ms", "RPC", "Python", "CLI", "HTTP")
    for task in TASKS:
        for rows in [1000, 100_000]:
            time_fit(stage, task, rows)


def time_classifier(stage, rows):
    model, frame = stage.model("classify", 2500), generate("classify", rows, 2)
    info, file, labelled = stage.python.describe(model), stage.file(frame), as_table(frame)
    for title, band in [("probabilities", 0), ("band", 0.9)]:
        request = pb.PredictProbaRequest(model=model, table=labelled, band=band)
        compare(
            f"classifier {title}, {rows:,}",
            lambda request=request: stage.rpc.PredictProba(request),
            lambda band=band: stage.python.predict(info, frame, band),
            lambda band=band: stage.cli(
                "predict", model, file, *(["--band", band] if band else [])
            ),
            stage.over_http("PredictProba", request, frame),
        )


def time_density(stage, rows):
    model, frame = stage.model("density", 2500), generate("density", rows, 2)
    info, file, labelled = stage.python.describe(model), stage.file(frame), as_table(frame)
    usual = {"moments": True, "novelty": True, "quantiles": QUANTILES, "y": frame["y"].tolist()}

    def ask(title, fields, flags, keywords=None):
        request = pb.ConditionalDensityRequest(model=model, table=labelled, **fields)
        compare(
            f"density {title}, {rows:,}",
            lambda: stage.rpc.ConditionalDensity(request),
            None if keywords is None else lambda: stage.python.density(info, frame, **keywords),
            lambda: stage.cli("density", model, file, *flags),
            stage.over_http("ConditionalDensity", request, frame),
            repeats=3,
        )

    ask("moments and quantiles", usual, [], {})
    ask("100 samples", usual | {"samples": 100}, ["--samples", 100], {"samples": 100})
    ask("100-point grid", {"grid_points": 100}, ["--grid", 100])
    ask("band", usual | {"band": 0.9}, ["--band", 0.9])


def time_evaluate_and_suggest(stage, task, rows):
    model, frame = stage.model(task, 2500), generate(task, rows, 2)
    info, file, labelled = stage.python.describe(model), stage.file(frame), as_table(frame)
    compare(
        f"{task} evaluate, {rows:,}",
        lambda: stage.rpc.Evaluate(model=model, table=labelled),
        lambda: stage.python.evaluate(info, frame),
        lambda: stage.cli("evaluate", model, file),
        stage.over_http("Evaluate", pb.EvaluateRequest(model=model), frame),
        repeats=3,
    )
    if task != "density":
        compare(
            f"{task} suggest 10, {rows:,}",
            lambda: stage.rpc.Suggest(model=model, candidates=labelled, count=10),
            lambda: stage.python.suggest(info, frame, count=10),
            lambda: stage.cli("suggest", model, file, "--count", 10),
            stage.over_http("Suggest", pb.SuggestRequest(model=model, count=10), frame),
            repeats=3,
        )


def time_export_and_import(stage, task):
    model, file = stage.model(task, 2500), stage.folder / "exported"
    data = export(stage.rpc, model)

    def export_afresh():
        file.unlink(missing_ok=True)
        stage.cli("export", model, file)

    size = f"{len(data) / 1e6:.1f} MB"
    compare(f"{task} export, {size}", lambda: export(stage.rpc, model), None, export_afresh)
    compare(
        f"{task} import, {size}",
        lambda: import_file(stage.rpc, "copy", data),
        None,
        lambda: stage.cli("import", "copy", file),
    )


def questions(stage):
    heading("Models of 2,500 rows: question, rows; ms", "RPC", "Python", "CLI", "HTTP")
    for rows in [1, 10_000]:
        time_classifier(stage, rows)
        time_density(stage, rows)
    for task in TASKS:
        for rows in [100, 10_000]:
            time_evaluate_and_suggest(stage, task, rows)
        time_export_and_import(stage, task)


def time_insight(stage, task, rows):
    model, frame = stage.model(task, 2500), generate(task, rows, 2)
    file, chunk = stage.file(frame), as_table(frame)
    for method, names in [("Compare", [model, model]), ("Drift", [model]), ("Report", [model])]:
        fields = dict(
            zip(["first", "second"] if len(names) == 2 else ["model"], names, strict=True)
        )
        request = getattr(pb, f"{method}Request")(**fields, chunk=chunk)
        output = ["-o", "-"] if method == "Report" else []
        compare(
            f"{task} {method.lower()}, {rows:,}",
            lambda method=method, request=request: getattr(stage.rpc, method)(iter([request])),
            functools.partial(getattr(stage.python, method.lower()), *names, frame),
            functools.partial(stage.cli, method.lower(), *names, file, *output),
            repeats=3,
        )


def time_explain(stage, task, rows):
    model, frame = stage.model(task, 2500), generate(task, rows, 2)
    file, asked = stage.file(frame), as_table(frame)
    compare(
        f"{task} explain, {rows:,}",
        lambda: stage.rpc.Explain(model=model, table=asked),
        lambda: stage.python.explain(model, frame),
        lambda: stage.cli("explain", model, file),
        stage.over_http("Explain", pb.ExplainRequest(model=model), frame),
        repeats=3,
    )


def time_update(stage, task, rows):
    frame = generate(task, rows // 10, 2)
    file, request = stage.file(frame), pb.UpdateRequest(chunk=as_table(frame), model="by_rpc")
    for name in ["by_rpc", "by_python", "by_cli"]:
        first = stage.python.fit(name, generate(task, rows), "y", task=task, updatable=True)
    compare(
        f"{task} update, {rows:,}; fit {1e3 * first.fit_seconds:.0f}",
        lambda: list(stage.rpc.Update(iter([request]))),
        lambda: stage.python.update("by_python", frame),
        lambda: stage.cli("update", "by_cli", file),
        repeats=1,
    )


def insight(stage):
    heading("Models of 2,500 rows: question, rows; ms", "RPC", "Python", "CLI", "HTTP")
    for task in ["classify", "density"]:
        for rows in [1, 100]:
            time_explain(stage, task, rows)
        for rows in [100, 10_000]:
            time_insight(stage, task, rows)
        for rows in [2500, 30_000]:
            time_update(stage, task, rows)


def time_serving(stage, title, model, frame):
    def bench(*arguments):
        return json.loads(
            stage.cli("bench", *arguments, "--seconds=1", "--concurrency=1", "--json")
        )

    file = stage.file(frame)
    empty, one = bench("--rpc=health")["p50_us"], bench(model, file)["p50_us"]
    rate = bench(model, file, "--batch=1000")["rows_per_second"]
    anchors = stage.python.describe(model).options.anchors
    figures = f"{anchors:10} {empty:10.0f} {one:10.0f} {one / empty:10.2f} {rate:10.0f}"
    print(f"{title:42}", figures, flush=True)


def serving(stage):
    heading("gpserve bench", "anchors", "empty, us", "1 row, us", "ratio", "rows/s")
    for task in TASKS:
        for rows in [100, 2500, 100_000]:
            asked = generate(task, 10_000, 2)
            time_serving(stage, f"{task}, {rows:,} rows", stage.model(task, rows), asked)


def with_structure(task, first_day, seed):
    """Adds a date, a shop and a note of ten words, none of which matters."""
    frame, random = generate(task, 2500, seed), np.random.default_rng(seed)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(first_day + frame.index // 5, unit="D")
    words = random.choice(list("abcdefgh"), (len(frame), 10, 3))
    return frame.assign(
        day=days.strftime("%Y-%m-%d"),
        shop=[f"shop{k}" for k in random.integers(0, 40, len(frame))],
        note=[" ".join(map("".join, row)) for row in words],
    )


def unusual(stage):
    heading("gpserve bench", "anchors", "empty, us", "1 row, us", "ratio", "rows/s")
    for task in ["classify", "density"]:
        known, asked = with_structure(task, 0, 1), with_structure(task, 500, 2)
        plain = list(generate(task, 1))
        for column, option in [("day", "time"), ("shop", "group"), ("note", "text")]:
            options = {option: [column] if option == "text" else column}
            stage.python.fit("m", known[[*plain, column]], "y", task=task, **options)
            time_serving(stage, f"{task}, --{option}", "m", asked)
        model = stage.model(task, 2500)
        time_serving(stage, f"{task}, no blank", model, asked)
        time_serving(stage, f"{task}, blank in a minor column", model, asked.assign(x9=np.nan))
        time_serving(stage, f"{task}, blank in the main column", model, asked.assign(x0=np.nan))


def million(stage):
    heading("gpserve fit on a CSV file", "seconds", "peak GiB", "loss")
    for task in ["classify", "density"]:
        for rows in [10_000, 100_000, 1_000_000]:
            file = stage.file(generate(task, rows))
            with Server(stage.folder / "alone") as server:
                seconds = timeit.timeit(
                    lambda file=file, server=server: server.cli("fit", "m", file, "--target", "y"),
                    number=1,
                )
                status = Path(f"/proc/{server.process.pid}/status").read_text()
                peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 2**20
                fresh = as_table(generate(task, 50_000, 2))
                loss = server.api.Evaluate(model="m", table=fresh).scores.log_loss
            figures = f"{seconds:10.1f} {peak:10.2f} {loss:10.4f}"
            print(f"{task + f', {rows:,} rows':42}", figures, flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in [fits, questions, insight, serving, unusual, million]}
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch) / "store", *HTTP) as timed:
        shared = Stage(timed, scratch)
        for chosen in sys.argv[1:] or parts:
            parts[chosen](shared)
