"""What flags send, and how answers are written, against a stand-in for the server."""

import json
import random
import re
import socket
import subprocess

import pytest
from support import BIN, pb, run_cli
from support.user import numbers, on_terminal, refusal, rows_of, write_csv

EVERY_FIT_FLAG = """--task density --ignore a --ignore b --categorical c --periodic h=24 --weight w
    --lower-bound 0 --upper-bound 9.5 --seed 18446744073709551615 --time-budget 2.5 --anchors 64
    --kernel matern52 --length-scale 2 --amplitude 3 --hyper quadrature --inference laplace
    --inputs cdf --link logit --family latent --form direct --base normal --base-location -1
    --base-scale 4 --tails monotone --mean linear --trees off --count n --request-id once
    --periodic h=168 --time t --group g --exposure e --censored k --updatable
    --bad-rows skip --text c --effort low --monotone a=up --monotone-label yes""".split()


def test_every_fit_option_has_a_flag(recorder):
    content = "a,b,c,h,w,n,t,g,e,k,y\n1,2,3,4,5,1,2024-01-31,7,8,0,6\n"
    recorder.cli("fit", "m", *EVERY_FIT_FLAG, "-", "--target", "y", input=content)
    fit = recorder.fits[0][0].fit
    assert (fit.name, fit.target, fit.request_id) == ("m", "y", "once")
    unset = set(pb.FitOptions.DESCRIPTOR.fields) - dict(fit.options.ListFields()).keys()
    assert {field.name for field in unset} == {"dates", "groups"}
    assert fit.options == pb.FitOptions(
        task="TASK_DENSITY",
        ignore=["a", "b"],
        categorical=["c"],
        periodic={"h": 24},
        cycles=[{"column": "h", "period": 168}],
        updatable=True,
        bad_rows="BAD_ROWS_SKIP",
        text=["c"],
        effort="EFFORT_LOW",
        monotone={"a": 1},
        monotone_label="yes",
        time="t",
        group="g",
        exposure="e",
        censored="k",
        weight="w",
        count="n",
        lower_bound=0,
        upper_bound=9.5,
        seed=2**64 - 1,
        time_budget_seconds=2.5,
        anchors=64,
        kernel="KERNEL_MATERN52",
        length_scale=2,
        amplitude=3,
        hyper="HYPER_QUADRATURE",
        inference="INFERENCE_LAPLACE",
        inputs="INPUTS_CDF",
        link="LINK_LOGIT",
        family="FAMILY_LATENT",
        form="FORM_DIRECT",
        base="BASE_NORMAL",
        base_location=-1,
        base_scale=4,
        tails="TAILS_MONOTONE",
        trees="TREES_OFF",
        mean="MEAN_LINEAR",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predcit m", 'did you mean "predict"'),
        ("fit m f.csv", "--target is required"),
        ("fit m f.csv --target y --kernel rbf", "matern52"),
        ("fit m f.csv --target y --anchors -1", "--anchors"),
        ("fit m f.csv --target y --periodic hour", "COLUMN=PERIOD"),
        ("fit m absent.csv --target y", "cannot read absent.csv"),
        ("density m --grid 1:2", "FROM:TO:COUNT"),
        ("density m --grid 9 --samples 2", "excludes"),
        ("predict m x=1", 'no column "kind"'),
        ("predict m x=1 kinds=a", 'did you mean "kinds"'),
        ("predict m x=1 kind=a --keep knid", 'did you mean "kind"'),
        ("predict m", "type x=VALUE"),
        ("density m x=1 kind=a", "gpserve predict m"),
    ],
)
def test_a_mistake_gets_a_message_that_mends_it(recorder, arguments, message):
    assert message in refusal(recorder.cli(*arguments.split(), check=False))


def test_a_server_that_is_not_running_gets_the_command_that_starts_it():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        for command in ("list", "health"):
            result = run_cli(command, "--server", address, check=False)
            assert f"gpserve-server --listen {address}" in refusal(result)


def test_every_command_has_examples():
    commands = re.findall(r"^  ([a-z]+)  ", run_cli("--help").stdout, re.MULTILINE)
    assert len(commands) == 21
    for command in commands:
        assert f"Examples:\n  gpserve {command} " in run_cli(command, "--help").stdout


def test_the_token_comes_from_a_file(recorder, tmp_path):
    (tmp_path / "token").write_text("s3cret\n")
    env = {"GPSERVE_CLIENT_TOKEN_FILE": str(tmp_path / "token")}
    recorder.cli("describe", "m", env=env)
    assert recorder.metadata["authorization"] == "Bearer s3cret"

    (tmp_path / "token").write_text("write s3cret\n")
    assert "s3cret" not in refusal(recorder.cli("describe", "m", env=env, check=False))


def test_many_batches_keep_their_order_their_digits_and_one_version(recorder, tmp_path):
    generator = random.Random(1)
    x = [generator.random() * 10 ** generator.randint(-300, 300) for _ in range(20_000)]
    file = write_csv(tmp_path / "rows.csv", kind=["007"] * len(x), extra=["?"] * len(x), x=x)
    rows = rows_of(recorder.cli("predict", "m", file))
    assert numbers(rows, "p_a") == x
    assert {row["label"] for row in rows} == {"007"}
    assert {request.model for request in recorder.predictions} == {"m@7"}
    assert sorted(request.first_row for request in recorder.predictions) == [
        *range(0, len(x), 4096)
    ]
    assert [
        row["p_a"] for row in json.loads(recorder.cli("predict", "m", file, "--json").stdout)
    ] == x


def test_memory_does_not_grow_with_the_file(recorder, tmp_path):
    def peak_kib(rows):
        (tmp_path / "rows.csv").write_text("x,kind\n" + f"0.5,{'k' * 100}\n" * rows)
        command = [
            BIN / "gpserve",
            "predict",
            "m",
            tmp_path / "rows.csv",
            "--server",
            recorder.address,
        ]
        timed = ["/usr/bin/time", "--format=%M", *command]
        return int(subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=-1, check=True).stderr)

    # Holding the longer file, or its answers, would take 50 MiB more.
    assert peak_kib(550_000) < peak_kib(50_000) + 25 * 1024


def test_text_stays_text_in_a_spreadsheet_and_numbers_are_untouched(recorder, tmp_path):
    cells = ["=1+1", "@SUM(A1)", "+cmd", "-x", "-1", "+2.50", "-", 'a,"b"\nc', "NA", "007"]
    file = write_csv(tmp_path / "rows.csv", **{"x": [0] * 10, "kind": ["a"] * 10, "=id": cells})
    rows = rows_of(recorder.cli("predict", "m", file, "--keep", "=id"))
    assert [row["'=id"] for row in rows] == [f"'{cell}" for cell in cells[:4]] + cells[4:]
    as_json = json.loads(recorder.cli("predict", "m", file, "--keep", "=id", "--json").stdout)
    assert [row["=id"] for row in as_json] == cells


def test_a_kept_column_never_hides_an_answer(recorder):
    result = recorder.cli("predict", "m", "x=0.5", "kind=a", "label=mine", "--keep", "label,x")
    assert result.stdout == "input_label,x,label,p_a,novelty\nmine,0.5,a,0.5,0\n"


def test_a_terminal_gets_aligned_columns_without_control_characters(recorder, tmp_path):
    file = write_csv(tmp_path / "rows.csv", x=[0.123456789, 12], kind=["é", "\x1b[2J"])
    assert on_terminal(recorder, "predict", "m", file).splitlines() == [
        "label       p_a  novelty",
        "é        0.1235        0",
        "\\x1b[2J      12        0",
    ]


def test_only_a_terminal_gets_a_progress_bar(recorder, tmp_path):
    arguments = ["fit", "m", write_csv(tmp_path / "rows.csv", y=[1, 2, 3]), "--target", "y"]
    assert f"[{'#' * 15}{'.' * 15}]  50% halfway" in on_terminal(recorder, *arguments)
    assert recorder.cli(*arguments).stderr == ""


def test_a_full_disk_is_a_failure(recorder):
    with open("/dev/full", "w") as full:
        streams = {"capture_output": False, "stdout": full, "stderr": subprocess.PIPE}
        result = recorder.cli("predict", "m", "x=1", "kind=a", check=False, **streams)
    assert "cannot write standard output" in refusal(result)
