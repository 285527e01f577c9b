import importlib
import sys

import pytest
from support.programs import install_python_client


@pytest.fixture(scope="session")
def python_client(tmp_path_factory):
    return install_python_client(tmp_path_factory.mktemp("python"))


@pytest.fixture
def gpserve(python_client, server, monkeypatch):
    monkeypatch.setenv("GPSERVE_SERVER", server.address)
    monkeypatch.setattr(sys, "path", [str(python_client), *sys.path])
    importlib.import_module("gpserve.sklearn")
    return sys.modules["gpserve"]


@pytest.fixture
def client(gpserve):
    with gpserve.Client() as client:
        yield client
