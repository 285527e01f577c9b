"""Each way to install the Python package, used from outside the checkout."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from pythons import CURRENT, needs_current, run
from support import BIN, ROOT
from support.user import needs

OFFLINE = ["--no-build-isolation", "--no-deps", "--no-index", "--quiet"]
FIT = """
import gpserve.sklearn
X = [[x] for x in range(30)]
model = gpserve.sklearn.Classifier().fit(X, [x > 14 for [x] in X])
print(model.predict([[2], [28]]), gpserve.__file__)
"""
# What a manylinux wheel may expect of the system, and the last two for mkdir.
SYSTEM_LIBRARIES = "c m dl rt util pthread resolv z gcc_s stdc++ selinux pcre2-8".split()


@pytest.fixture
def checkout(tmp_path):
    """A git repository with the Python package and no proto, so that protoc can be of no use."""
    folder = tmp_path / "checkout"
    litter = shutil.ignore_patterns("__pycache__", "*.pyi", "*.egg-info", "build")
    shutil.copytree(ROOT / "client/python", folder / "client/python", symlinks=True, ignore=litter)
    shutil.copy(ROOT / "pyproject.toml", folder)
    for command in "init", "add .", "-c user.name=test -c user.email=test@localhost commit -m all":
        run("git", "-C", folder, *command.split())
    return folder


def check_installed(python, site, source):
    script = f"import site; site.addsitedir({str(site)!r})\n{FIT}"
    assert run(python, "-I", "-B", "-c", script, cwd="/").startswith(f"[False  True] {source}/")


def test_the_descriptors_are_those_of_the_proto(tmp_path):
    run(ROOT / "client/python/generate", tmp_path)
    for fresh in "gpserve.binpb", "status.binpb":
        carried = ROOT / "client/python/gpserve/v1" / fresh
        assert (tmp_path / fresh).read_bytes() == carried.read_bytes(), "run client/python/generate"


@pytest.mark.parametrize("source", ["git+file://{}", "{}/client/python"])
def test_pip_installs_the_git_url_and_the_folder(checkout, tmp_path, source):
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", *OFFLINE, "--target", site, source.format(checkout))
    check_installed(sys.executable, site, site)


@needs_current
@pytest.mark.parametrize("folder", [".", "client/python"])
def test_an_editable_install_and_a_build_by_way_of_an_sdist(checkout, tmp_path, folder):
    pip = [CURRENT, "-m", "pip", "install", *OFFLINE, "--target"]
    run(*pip, tmp_path / "editable", "--editable", checkout / folder)
    check_installed(CURRENT, tmp_path / "editable", checkout)

    run(CURRENT, "-m", "build", "--no-isolation", "-o", tmp_path, checkout / folder, cwd=tmp_path)
    run(*pip, tmp_path / "site", *tmp_path.glob("*.whl"))
    check_installed(CURRENT, tmp_path / "site", tmp_path / "site")


@needs_current
@needs("bwrap")
def test_the_engines_wheel_runs_on_a_system_with_none_of_the_builds_libraries(tmp_path):
    run(ROOT / "deploy/build-wheel", tmp_path, env=os.environ | {"GPSERVE_BIN": str(BIN)})
    site, [wheel] = tmp_path / "site", tmp_path.glob("*manylinux*.whl")
    run(CURRENT, "-m", "pip", "install", *OFFLINE, "--target", site, wheel)
    assert list(site.glob("*.dist-info/licenses/libraries/libopenblas*"))

    [libc] = Path("/lib").glob(f"{os.uname().machine}-*/libc.so.6")
    system = [file for name in SYSTEM_LIBRARIES for file in libc.parent.glob(f"lib{name}.so.?")]
    system += [*Path("/").glob("lib*/ld-linux-*"), "/bin/sh", "/bin/mkdir", "/bin/rm"]
    sandbox = "bwrap --unshare-net --clearenv --proc /proc --dev /dev --tmpfs /tmp".split()
    for path in [*system, CURRENT.parents[1], site]:
        sandbox += ["--ro-bind", path, path]
    printed = run(*sandbox, "--setenv", "PYTHONPATH", site, CURRENT, "-c", FIT)
    assert printed.startswith(f"[False  True] {site}/")
