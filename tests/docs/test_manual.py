"""Runs the commands that the manual shows, and follows its links."""

import re
import shutil
import subprocess
import sys

import pytest
from support import BIN, ROOT, pb
from support.programs import HTTP, METRICS, environment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    ("page", "outputs"),
    [
        ("README.md", ["crash.png"]),
        ("docs/tutorial.md", ["answers.csv", "effects.csv", "map.png", "report.html"]),
        ("docs/fitting.md", []),
        ("docs/predicting.md", ["checked.csv", "curve.csv", "heat.png"]),
        ("docs/insight.md", ["effects.csv", "reasons.csv", "report.html"]),
        ("docs/structure.md", ["airline.png", "backtest.png", "survival.csv", "survival.png"]),
        ("docs/joint.md", ["bill.png"]),
        ("docs/suggest.md", []),
        ("docs/monitoring.md", []),
        ("docs/methods.md", ["galaxies.png"]),
    ],
)
def test_the_commands_of_a_page_run(start_server, tmp_path, page, outputs):
    """Blocks marked `sh` run in order, beside docs/ and the example files."""
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    if page not in {"README.md", "docs/tutorial.md"}:  # which start at the root of the checkout
        for path in (ROOT / "docs/examples").glob("*.csv"):
            shutil.copy(path, tmp_path)
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    assert script
    server = start_server(*HTTP, *METRICS)
    script = script.replace("localhost:8080", server.serving["http"])
    script = script.replace("localhost:9090", server.serving["metrics"])
    script += "".join(f"test -s {name}\n" for name in outputs)
    env = environment({"GPSERVE_SERVER": server.address, "TMPDIR": str(tmp_path), "no_proxy": "*"})
    env["PATH"] = f"{BIN}:{env['PATH']}"
    subprocess.run(["bash", "-euxo", "pipefail", "-c", script], cwd=tmp_path, env=env, check=True)


def python_of(page):
    return "".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", filter(python_of, PAGES), ids=lambda page: page.name)
def test_the_python_of_a_page_runs(server, tmp_path, page):
    """Blocks marked `python` run in order, beside docs/ and the example files."""
    for path in ROOT / "docs", *(ROOT / "docs/examples").glob("*.csv"):
        (tmp_path / path.name).symlink_to(path)
    env = environment({"GPSERVE_SERVER": server.address, "PYTHONPATH": f"{ROOT}/client/python"})
    env["PATH"] = f"{BIN}:{env['PATH']}"
    subprocess.run([sys.executable, "-c", python_of(page)], cwd=tmp_path, env=env, check=True)


def anchors_of(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_every_link_leads_to_a_file_and_its_heading(page):
    def resolves(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text())
    assert [link for link in links if not resolves(*link)] == []


def test_the_generated_pages_are_current(tmp_path):
    generate = [sys.executable, ROOT / "docs/generate.py", "--bin", BIN, "--out", tmp_path]
    subprocess.run(generate, check=True)
    for name in "flags.md", "rpcs.md":
        committed = (ROOT / "docs" / name).read_text()
        assert committed == (tmp_path / name).read_text(), "run docs/generate.py"


def test_the_generated_pages_leave_nothing_out():
    flags = (ROOT / "docs/flags.md").read_text()
    commands = re.findall(r"^### `([a-z]+)", flags, re.MULTILINE)
    assert len(commands) > 20
    for command in [], *([name] for name in commands):
        usage = subprocess.check_output([BIN / "gpserve", *command, "--help"], text=True)
        listed = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", usage, re.MULTILINE))
        assert listed - set(re.findall(r"--[\w-]+", flags)) <= {"--help", "--version"}
    methods = pb.FitRequest.DESCRIPTOR.file.services_by_name["GpService"].methods_by_name
    rpcs = (ROOT / "docs/rpcs.md").read_text()
    assert set(re.findall(r"^- `(\w+)`", rpcs, re.MULTILINE)) == set(methods)
