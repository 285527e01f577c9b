"""One messy table gives one model and one set of answers, whichever interface fits or asks."""

import csv
import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from support import table

ROWS = 160
DATES = {"parse_dates": ["opened"]}


def messy_table(path):
    """Each column bears on both targets, so that to misread any one would show."""
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, (9, ROWS))
    x[[3, 4, 5]] = x[[3, 4, 5]].round()
    signal = x.sum(axis=0) + random.normal(0, 0.05, ROWS)

    def day(share):
        return datetime.date(2021, 1, 1) + datetime.timedelta(int(700 * share))

    columns = {
        "income": [f"${1000 + 90_000 * each:,.0f}" for each in x[0]],
        "rate": [f"{30 * each:.2f}%" for each in x[1]],
        "age": [f"{18 + 60 * each:.0f}" for each in x[2]],
        "zip": ["02139" if each else "10001" for each in x[3]],
        "city": [
            random.choice([" Paris", "paris", "Paris"] if each else ["Nîmes", "Ni\u0302mes"])
            for each in x[4]
        ],
        "member": ["TRUE" if each else "false" for each in x[5]],
        "opened": [day(each).isoformat() for each in x[6]],
        "billed": [f"{day(each):%d/%m/%Y}" for each in x[7]],
        "weight": [f"{5 * each:.3f}" for each in x[8]],
        "spend": [f"${1000 * each:,.2f}" for each in signal],
        "leaves": [random.choice(["1", "1.0"]) if each > 4.5 else "0" for each in signal],
    }
    for name, marker in {
        "income": "?",
        "age": "",
        "city": "NA",
        "member": "",
        "opened": "",
    }.items():
        for row in random.choice(ROWS, 3):
            columns[name][row] = marker
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return columns


def python_objects(path):
    """As a database's driver would give them."""
    frame = pd.read_csv(path, **DATES, converters={"weight": Decimal})
    billed = pd.to_datetime(frame.billed, dayfirst=True).dt.date
    return frame.assign(opened=frame.opened.dt.date, billed=billed)


FRAMES = {
    "path": lambda path: path,
    "pandas": pd.read_csv,
    "nullable": lambda path: pd.read_csv(path, **DATES, dtype_backend="numpy_nullable"),
    "arrow": lambda path: pd.read_csv(path, engine="pyarrow", dtype_backend="pyarrow"),
    "objects": python_objects,
}


@pytest.mark.parametrize(("target", "other"), [("spend", "leaves"), ("leaves", "spend")])
def test_every_pairing_of_fit_and_ask(client, server, tmp_path, target, other):
    path = tmp_path / "messy.csv"
    text = table(**messy_table(path))
    frames = {way: read(path) for way, read in FRAMES.items()}
    options = {"ignore": [other], "categorical": ["zip"]}

    server.cli("fit", "cli", path, "--target", target, "--ignore", other, "--categorical", "zip")
    server.api.Fit(name="text", table=text, target=target, options=options)
    for way, frame in frames.items():
        client.fit(way, frame, target, **options)

    def answers(model):
        if target == "spend":
            command, method, column = "density", client.density, "log_density"
            reply = server.api.ConditionalDensity(model=model, table=text, y_from_table=True)
            yield "text", reply.at_y.log_density
        else:
            command, method, column = "predict", client.predict, "p_0"
            yield "text", server.api.PredictProba(model=model, table=text).classes[0].probability
        yield "cli", pd.read_csv(io.StringIO(server.cli(command, model, path).stdout))[column]
        yield from ((way, method(model, frame)[column]) for way, frame in frames.items())

    model = client.describe("text")
    assert [each.name for each in model.columns if not each.relevance] == [other]
    assert model.held_out_loss < model.baseline_loss - 0.2
    expected = dict(answers("text"))["text"]
    disagreements = [
        (fitted, asked)
        for fitted in ["cli", "text", *frames]
        for asked, given in answers(fitted)
        if not np.allclose(given, expected, rtol=0, atol=1e-6)
    ]
    assert disagreements == []
