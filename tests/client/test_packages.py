"""What `cmake --install` and the .deb hold, used from outside the checkout."""

import gzip
import os
import shutil
import subprocess

import pytest
from support import BIN, ROOT

BUILD = BIN.parent
MAIN_JOB = """
source "$1/deploy/environment"
start_scratch_server
cd "$scratch"
command -v gpserve-server
gpserve fit crash "$2/share/doc/gpserve/docs/examples/mcycle.csv" --target accel >&2
gpserve density crash times=20
"""


def run(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def check_installation(prefix):
    env = os.environ | {"GPSERVE_BIN": str(prefix / "bin")}
    program, _, answer = run("bash", "-ec", MAIN_JOB, "-", ROOT, prefix, env=env).splitlines()
    assert program == str(prefix / "bin/gpserve-server")
    assert -130 < float(answer.split(",")[0]) < -80
    assert (prefix / "include/gpserve/v1/gpserve.proto").is_file()
    assert "ExecStart=gpserve-server" in (prefix / "lib/systemd/system/gpserve.service").read_text()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def test_the_installed_programs_do_the_main_job(prefix):
    check_installation(prefix)


def test_find_package_gives_the_core_library(prefix, tmp_path):
    source = shutil.copytree(ROOT / "docs/examples/library", tmp_path / "exam")
    run("cmake", "-S", source, "-B", tmp_path / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    answer = dict(line.split() for line in run(tmp_path / "build/exam").splitlines())
    assert float(answer["yes"]) > 0.5 > float(answer["no"])


def test_the_deb_does_the_main_job_and_names_its_libraries(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    [deb] = tmp_path.glob("gpserve_*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends")
    assert all(library in depends for library in ("libgrpc++", "libopenblas", "libcsv"))
    run("dpkg-deb", "--extract", deb, tmp_path / "root")
    check_installation(tmp_path / "root/usr")
    papers = tmp_path / "root/usr/share/doc/gpserve"
    assert (papers / "copyright").read_text() == (ROOT / "LICENSE").read_text()
    assert gzip.decompress((papers / "changelog.gz").read_bytes()).startswith(b"# Changelog")
