import importlib.util
import os
import sys

import pytest
from support import BIN, ROOT

sys.path.insert(0, str(ROOT / "client/python"))

# Debian lacks their libraries, so test_current_libraries.py runs them in another Python.
collect_ignore = [] if importlib.util.find_spec("polars") else ["current"]


@pytest.fixture(autouse=True)
def engine_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "client/python"))


@pytest.fixture
def client(server, monkeypatch):
    import gpserve

    monkeypatch.setenv("GPSERVE_SERVER", server.address)
    with gpserve.Client() as client:
        yield client


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "ignore::gpserve.FitWarning")
