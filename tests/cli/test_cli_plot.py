"""Pictures. An SVG file shows which layers and labels gnuplot really drew."""

import datetime
import re
import stat
from xml.etree import ElementTree

import numpy as np
import pytest
from support.user import EXAMPLES, refusal, rows_of, write_csv

MCYCLE = EXAMPLES / "mcycle.csv"
PENGUINS = EXAMPLES / "penguins.csv"
PICTURES = {
    "plain density": (
        ["galaxies", EXAMPLES / "galaxies.csv"],
        {"p(velocity)", "90% credible band"},
    ),
    "one row": (["crash", "times=20"], {"p(accel | times = 20)", "density"}),
    "fan": (["crash", MCYCLE], {"p(accel | times)", "95%", "50%", "median", "data"}),
    "a name in another case": (["crash", "--x", "TIMES"], {"p(accel | times)"}),
    "heat": (["crash", "--kind", "heat"], {"times", "accel"}),
    "map": (["penguins", PENGUINS, "--y", "body_mass_g"], {"body_mass_g", "Adelie", "Gentoo"}),
    "map of one class": (["penguins", "--label", "Gentoo"], {"probability"}),
    "curves": (["penguins", "--x", "bill_length_mm"], {"bill_length_mm", "Chinstrap"}),
    "calibration": (["penguins", PENGUINS, "--kind", "calibration"], {"Calibration on 344 rows"}),
    "coverage": (["crash", MCYCLE, "--kind", "calibration"], {"probability of the interval"}),
}


def texts(svg):
    elements = ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")
    return {"".join(element.itertext()).strip() for element in elements}


@pytest.mark.parametrize("picture", PICTURES)
def test_each_picture_is_drawn_in_each_form(examples, tmp_path, picture):
    arguments, labels = PICTURES[picture]
    for name in ("out.svg", "out.PNG"):
        assert examples.cli("plot", *arguments, "-o", tmp_path / name).stderr == ""
    assert labels <= texts(tmp_path / "out.svg")
    assert (tmp_path / "out.PNG").read_bytes().startswith(b"\x89PNG")

    in_characters = examples.cli("plot", *arguments, env={"LC_ALL": "C"})
    assert in_characters.stderr == ""
    assert len(in_characters.stdout.splitlines()) > 20


def test_names_are_drawn_and_never_run(server, tmp_path):
    x = "`touch ran` @macro x_1^2 <b>&"
    target = "'\"; system('touch ran') #\\"
    label = "é\n!touch ran"
    file = write_csv(tmp_path / "rows.csv", **{x: range(8), target: [label] * 4 + ["b"] * 4})
    server.cli("fit", "m", file, "--target", target)
    server.cli("plot", "m", "-o", "|touch ran;.svg", cwd=tmp_path)
    assert {x, f"p({target} | {x})", "é\\x0a!touch ran"} <= texts(tmp_path / "|touch ran;.svg")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("crash -o picture.gif", ".png or .svg"),
        ("crash -o absent/picture.png", "cannot write absent/picture.png"),
        ("crash --x time", 'did you mean "times"'),
        ("crash --kind map", '"fan"'),
        ("crash --kind calibration", "needs a file"),
        ("galaxies --kind fan", "needs 1 predictor"),
        ("penguins --x island --range 0:1", "holds categories"),
        ("penguins --label Gento", 'did you mean "Gentoo"'),
    ],
)
def test_a_picture_that_cannot_be_drawn_says_why(examples, tmp_path, arguments, message):
    assert message in refusal(examples.cli("plot", *arguments.split(), check=False, cwd=tmp_path))


def test_without_gnuplot_it_says_what_to_install(examples, tmp_path):
    result = examples.cli("plot", "crash", env={"PATH": str(tmp_path)}, check=False)
    assert "gnuplot-nox" in refusal(result)


@pytest.mark.parametrize("flags", ["--x island", "--x island --y body_mass_g"])
def test_categories_are_an_axis(examples, tmp_path, flags):
    examples.cli(
        "plot", "penguins", EXAMPLES / "penguins.csv", *flags.split(), "-o", tmp_path / "p.svg"
    )
    assert all(
        name in (tmp_path / "p.svg").read_text() for name in ("Biscoe", "Dream", "Torgersen")
    )


def test_an_outlier_gives_a_fan_a_logarithmic_axis(server, tmp_path):
    y = [100 + 3 * x + x * 37 % 50 for x in range(99)]
    file = write_csv(tmp_path / "rows.csv", x=[x / 7 for x in range(100)], y=[*y, 90_000])
    server.cli("fit", "m", file, "--target", "y")
    server.cli("plot", "m", file, "-o", tmp_path / "p.svg")
    tics = re.findall(r"> *([\d.]+)<", (tmp_path / "p.svg").read_text())
    assert {"100", "1000", "10000"} <= set(tics)


def test_a_full_disk_is_a_failure(examples, tmp_path):
    (tmp_path / "p.png").symlink_to("/dev/full")
    assert "No space" in refusal(
        examples.cli("plot", "crash", "-o", tmp_path / "p.png", check=False)
    )


@pytest.mark.parametrize(("days_apart", "task"), [(9, "regress"), (1, "density")])
def test_a_target_of_dates_is_shown_as_dates(server, tmp_path, days_apart, task):
    first = datetime.date(2024, 3, 1)
    due = [first + datetime.timedelta(days_apart * (k // 2 + k * 7 % 5)) for k in range(40)]
    file = write_csv(tmp_path / "rows.csv", x=[k / 7 for k in range(40)], due=due)
    server.cli("fit", "m", file, "--target", "due", "--task", task)
    for kind in "density", "survival", "fan", "heat":
        drawn = server.cli("plot", "m", file, "--kind", kind, "-o", tmp_path / "p.svg")
        assert drawn.stderr == ""
        tics = [text for text in texts(tmp_path / "p.svg") if re.fullmatch(r"\d{4}[-\d]*", text)]
        assert len(tics) > 2, kind
        assert all(tic.startswith("2024-") for tic in tics), kind
    if task == "regress":
        (row,) = rows_of(server.cli("density", "m", "x=3", "--latent", "--draws", 1))
        assert {row[name][:5] for name in ("mean", "latent_mean", "draw_1")} == {"2024-"}


@pytest.mark.parametrize(("command", "name"), [("plot", "p.svg"), ("report", "p.html")])
def test_a_file_to_share_follows_the_umask_and_is_replaced_whole(examples, tmp_path, command, name):
    file, link = tmp_path / name, tmp_path / f"link-{name}"
    examples.cli(command, "crash", "-o", file, umask=0o027)
    assert stat.S_IMODE(file.stat().st_mode) == 0o640

    file.write_text("older")
    link.symlink_to(file)
    with file.open() as reader:
        examples.cli(command, "crash", "-o", link, umask=0o022)
        assert reader.read() == "older"
    assert "accel" in file.read_text()
    assert stat.S_IMODE(file.stat().st_mode) == 0o640
    assert set(tmp_path.iterdir()) == {file, link}


def test_long_text_is_cut_between_characters(server, tmp_path):
    names = [letter + "é" * 40 for letter in "ab"]
    file = write_csv(tmp_path / "rows.csv", kind=names * 10, y=["u", "v"] * 10)
    server.cli("fit", "m", file, "--target", "y")
    server.cli("plot", "m", "-o", tmp_path / "p.svg")
    assert "a" + "é" * 13 in texts(tmp_path / "p.svg")
    message = refusal(server.cli("plot", "m", "--x", names[0], check=False))
    assert f'"a{"é" * 29}..."' in message


def dots(svg):
    """Where the smallest kind of round point is drawn."""
    found = re.findall(
        r"#gpPt6' transform='translate\((.+?),(.+?)\) scale\((.+?)\)", svg.read_text()
    )
    least = min((float(scale) for *_, scale in found), default=0)
    return np.array([(float(x), float(y)) for x, y, scale in found if float(scale) == least])


def test_only_the_rows_of_a_typed_category_are_laid_over(server, tmp_path):
    shops = ["B"] * 5100 + ["A"] * 40
    x = np.random.default_rng(0).random(len(shops))
    y = x + [5 * (shop == "A") for shop in shops] + np.sin(999 * x) / 9
    file = write_csv(tmp_path / "all.csv", x=x, shop=shops, y=y)
    own = write_csv(tmp_path / "own.csv", x=x[-40:], shop=shops[-40:], y=y[-40:])
    server.cli("fit", "m", file, "--target", "y", "--task", "regress")
    for name, rows in [("all", file), ("own", own)]:
        server.cli("plot", "m", rows, "shop=A", "-o", tmp_path / f"{name}.svg")
    assert len(dots(tmp_path / "own.svg")) >= 40
    assert np.array_equal(dots(tmp_path / "all.svg"), dots(tmp_path / "own.svg"))
    server.cli("plot", "m", own, "shop=B", "-o", tmp_path / "none.svg")
    assert len(dots(tmp_path / "none.svg")) <= 1


def test_the_points_in_one_cell_of_a_map_form_no_line(server, tmp_path):
    a, b = ["p", "q"] * 100, ["r", "r", "s", "s"] * 50
    file = write_csv(tmp_path / "rows.csv", a=a, b=b, y=["u", "v", "v", "v"] * 50)
    server.cli("fit", "m", file, "--target", "y")
    one = write_csv(tmp_path / "one.csv", a=["p"] * 100, b=["r"] * 100, y=["u"] * 100)
    server.cli("plot", "m", one, "--x", "a", "--y", "b", "-o", tmp_path / "p.svg")
    assert abs(np.corrcoef(dots(tmp_path / "p.svg").T)[0, 1]) < 0.3
