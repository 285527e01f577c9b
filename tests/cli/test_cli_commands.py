"""Each command against a real server."""

import json
import math
import random
import stat
import subprocess

import numpy as np
import pytest
from support import table
from support.user import EXAMPLES, numbers, on_terminal, refusal, rows_of, write_csv

MCYCLE = EXAMPLES / "mcycle.csv"
PENGUINS = EXAMPLES / "penguins.csv"
SPECIES = ["Adelie", "Chinstrap", "Gentoo"]


def test_fit_ends_with_a_summary(server, tmp_path):
    generator = random.Random(1)
    x = [generator.gauss(0, 1) for _ in range(60)]
    file = write_csv(
        tmp_path / "my rows.csv",
        id=[f"case-{i}" for i in range(60)],
        noise=[generator.random() for _ in x],
        x=x,
        y=["", *("TRUE" if value > 0 else "FALSE" for value in x[1:])],
    )
    summary = server.cli("fit", "m", file, "--target", "y").stdout
    assert 'm@1: a classifier of "y", fitted to 59 rows' in summary
    for part in ("for a baseline", "Relevance      x ", "Left out       id: ", "1 row without"):
        assert part in summary
    assert f"gpserve predict m '{file}'" in summary
    assert rows_of(server.cli("predict", "m", "x=2", "noise=0.5"))[0]["label"] == "TRUE"


def test_predict_gives_a_row_for_each_row(examples):
    rows = rows_of(examples.cli("predict", "penguins", PENGUINS, "--keep", "species"))
    assert list(rows[0]) == ["species", "label", *(f"p_{name}" for name in SPECIES), "novelty"]
    assert len(rows) == 344
    assert sum(row["label"] == row["species"] for row in rows) > 335


def test_a_band_holds_the_probability(examples):
    rows = rows_of(examples.cli("predict", "penguins", PENGUINS, "--band", 0.9))
    low, p, high = (np.array(numbers(rows, f"{part}_Adelie")) for part in ("low", "p", "high"))
    assert (low < high).all()
    assert np.mean((low <= p) & (p <= high)) > 0.9


def test_unseen_categories_are_counted(examples):
    content = PENGUINS.read_text().replace("Torgersen", "Atlantis")
    result = examples.cli("predict", "penguins", "-", input=content)
    assert 'column "island": 52 rows with a category that the model never saw' in result.stderr


def test_density_prints_the_servers_numbers_exactly(examples):
    [row] = rows_of(examples.cli("density", "crash", "times=20", "accel=-100"))
    assert list(row)[:8] == ["mean", "sd", "q05", "q50", "q95", "novelty", "log_density", "cdf"]
    reply = examples.api.ConditionalDensity(
        model="crash", table=table(times=[20]), y=[-100], moments=True
    )
    assert float(row["mean"]) == reply.mean[0]
    assert float(row["log_density"]) == reply.at_y.log_density[0]


def test_a_missing_target_leaves_its_cells_empty(examples):
    [row] = rows_of(examples.cli("density", "crash", "times=20", "accel=NA"))
    assert (row["log_density"], row["cdf"]) == ("", "")
    assert float(row["mean"]) < -80


def test_quantiles_anomalies_and_bands(examples):
    flags = ["--quantiles", "0.025,0.1", "--anomaly", "--band", 0.9]
    usual, wild = (
        rows_of(examples.cli("density", "crash", "times=20", f"accel={accel}", *flags))[0]
        for accel in (-110, 60)
    )
    assert float(usual["q025"]) < float(usual["q10"])
    assert float(wild["anomaly"]) < 0.02 < 0.2 < float(usual["anomaly"])
    assert float(usual["density_low"]) < float(usual["density"]) < float(usual["density_high"])
    assert "--grid" in refusal(
        examples.cli("density", "crash", "times=20", "--band", 0.9, check=False)
    )


def test_a_grid_gives_curves(examples):
    rows = rows_of(examples.cli("density", "galaxies", "--grid", "0:50000:501", "--band", 0.9))
    assert list(rows[0]) == "row y density log_density cdf density_low density_high".split()
    assert sum(numbers(rows, "density")) * 100 == pytest.approx(1, abs=0.02)

    rows = rows_of(examples.cli("density", "crash", MCYCLE, "--grid", 5, "--keep", "times"))
    assert [(row["row"], row["times"]) for row in rows[4:6]] == [("1", "2.4"), ("2", "2.6")]
    assert numbers(rows_of(examples.cli("density", "galaxies", "--grid", "-1,2")), "y") == [-1, 2]


def test_samples_differ_across_batches_and_follow_the_seed(examples):
    def samples(seed):
        arguments = ["density", "crash", "-", "--samples", 1, "--seed", seed]
        return numbers(
            rows_of(examples.cli(*arguments, input="times\n" + "20\n" * 5000)), "sample_1"
        )

    first = samples(1)
    assert first[:900] != first[4096:4996]
    assert first == samples(1) != samples(2)


def test_point_masses_have_columns_of_their_own(server, tmp_path):
    generator = random.Random(1)
    y = [0 if i % 2 else generator.lognormvariate(2, 0.5) for i in range(300)]
    file = write_csv(tmp_path / "claims.csv", y=y)
    assert "Point masses   at 0: 50%" in server.cli("fit", "m", file, "--target", "y").stdout
    spread, pile = rows_of(server.cli("density", "m", file))[:2]
    assert (spread["is_mass"], pile["is_mass"]) == ("false", "true")
    assert float(pile["mass_0"]) == pytest.approx(0.5, abs=0.05)
    assert float(pile["log_density"]) == pytest.approx(math.log(float(pile["mass_0"])))


def test_a_regression_gives_its_function_and_suggests_rows(server, tmp_path):
    x = np.linspace(0, 6, 30)
    noisy = np.sin(x) + np.random.default_rng(1).normal(0, 0.05, 30)
    file = write_csv(tmp_path / "wave.csv", x=x, y=noisy)
    server.cli("fit", "m", file, "--target", "y", "--task", "regress")
    rows = rows_of(server.cli("density", "m", file, "--latent", "--draws", 2))
    for column in ("latent_mean", "draw_1", "draw_2"):
        assert numbers(rows, column) == pytest.approx(np.sin(x), abs=0.2)
    prior = rows_of(server.cli("density", "m", file, "--draws", 1, "--prior"))
    assert numbers(prior, "draw_1") != pytest.approx(np.sin(x), abs=0.2)

    chosen = rows_of(
        server.cli("suggest", "m", file, "--goal", "minimize", "--count", 2, "--keep", "x")
    )
    assert [list(row) for row in chosen] == [["x", "row", "score", "mean", "sd"]] * 2
    assert float(chosen[0]["x"]) == x[int(chosen[0]["row"]) - 1] == pytest.approx(4.71, abs=0.5)


def test_evaluate_sets_the_model_beside_a_baseline(examples):
    scores = {row["score"]: row for row in rows_of(examples.cli("evaluate", "crash", MCYCLE))}
    assert float(scores["crps"]["model"]) < float(scores["crps"]["baseline"])
    assert 0.8 < float(scores["coverage_90"]["model"]) <= 1

    result = json.loads(examples.cli("evaluate", "penguins", PENGUINS, "--json").stdout)
    assert result["rows"] == 344
    assert result["scores"]["accuracy"] > 0.97 > 0.5 > result["baseline"]["accuracy"]
    bins = rows_of(examples.cli("evaluate", "penguins", PENGUINS, "--calibration"))
    assert sum(numbers(bins, "rows")) == 344
    assert "\nCalibration\n" in on_terminal(examples, "evaluate", "penguins", PENGUINS)


def test_describe(examples):
    model = json.loads(examples.cli("describe", "penguins", "--json").stdout)
    assert (model["version"], model["rows"], model["options"]["task"]) == (1, 344, "classify")
    assert set(model["relevance"]) == {column["name"] for column in model["columns"]}
    assert sum(model["relevance"].values()) == pytest.approx(1)
    assert "3 kinds, most often Biscoe" in examples.cli("describe", "penguins").stdout


@pytest.mark.parametrize("command", ["density", "evaluate"])
def test_a_row_that_the_server_blames_is_found_in_the_file(examples, command):
    content = "Title\ntimes,accel\n\n" + "20,0\n" * 5000 + "inf,0\n"
    result = examples.cli(command, "crash", "-", input=content, check=False)
    assert 'line 5004: column "times"' in refusal(result)


def test_a_training_row_that_the_server_blames_is_found_in_the_file(server):
    arguments = ["fit", "m", "-", "--target", "y", "--lower-bound", 0]
    result = server.cli(*arguments, input="y\n1\n\n2\n-3\n4\n", check=False)
    assert 'line 5: column "y"' in refusal(result)


def test_a_misspelt_name_gets_the_nearest(examples):
    assert '"crash"' in refusal(examples.cli("describe", "crsh", check=False))
    result = examples.cli("fit", "m", MCYCLE, "--target", "acel", check=False)
    assert 'did you mean "accel"' in refusal(result)


def test_versions_aliases_and_deletes(server):
    for _ in range(2):
        server.cli("fit", "m", MCYCLE, "--target", "accel", "--task", "regress")
    server.cli("alias", "m@2", "prod")
    assert server.cli("alias", "m@1", "prod").stdout == "m@prod is m@1; it was m@2\n"
    [row] = rows_of(server.cli("list"))
    assert list(row.values())[:7] == ["m", "2", "2", "prod=1", "regress", "accel", "133"]
    assert "prod" in refusal(server.cli("delete", "m", check=False))
    server.cli("alias", "m", "prod", "--remove")
    assert server.cli("delete", "m").stdout == "deleted m (2 versions)\n"
    assert json.loads(server.cli("list", "--json").stdout)["models"] == []
    assert server.cli("health").stdout == "SERVING\n"


def test_a_model_moves_between_servers(examples, server, tmp_path):
    folder = tmp_path / "exports"
    folder.mkdir()
    file = folder / "crash.model"
    examples.cli("export", "crash", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    server.cli("import", "moved", file)
    assert (
        server.cli("density", "moved", MCYCLE).stdout
        == examples.cli("density", "crash", MCYCLE).stdout
    )

    refusal(examples.cli("export", "absent", file, check=False))
    assert list(folder.iterdir()) == [file]
    assert file.read_bytes() == examples.cli("export", "crash", "-", text=False).stdout
    refusal(server.cli("import", "moved", MCYCLE, check=False))


def test_mutual_tls_and_a_token(start_server, tmp_path):
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key -out cert"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    cert, key, token, tokens = (tmp_path / name for name in ("cert", "key", "token", "tokens"))
    token.write_text("t" * 32)
    tokens.write_text(f"write {token.read_text()}")
    identity = ["--tls-cert", cert, "--tls-key", key]
    server = start_server(*identity, "--tls-client-ca", cert, "--token-file", tokens)

    assert "--tls" in refusal(server.cli("list", "--tls-ca", cert, check=False))
    assert "--token-file" in refusal(server.cli("list", "--tls-ca", cert, *identity, check=False))
    server.cli("list", "--tls-ca", cert, *identity, "--token-file", token)
    files = {"TLS_CA": cert, "TLS_CERT": cert, "TLS_KEY": key, "TOKEN_FILE": token}
    server.cli("list", env={f"GPSERVE_CLIENT_{name}": str(file) for name, file in files.items()})
