import shutil
import subprocess
import sys

import pytest
from support import ROOT


@pytest.fixture(scope="session")
def python_client(tmp_path_factory):
    """A folder into which pip has installed the Python client, from a copy of its sources."""
    checkout, site = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("site")
    for part in ("client/python", "proto"):
        shutil.copytree(ROOT / part, checkout / part)
    offline = ["--no-build-isolation", "--no-deps", "--no-index", "--quiet"]
    pip = [sys.executable, "-m", "pip", "install", *offline, "--target", site]
    subprocess.run([*pip, checkout / "client/python"], check=True)
    return site
