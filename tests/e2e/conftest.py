"""Fixtures of the tests of TLS, tokens, HTTP and stores."""

import functools
import subprocess
import uuid

import pytest
from support import METRICS, Server
from support.cases import fit, line
from support.programs import HTTP
from support.s3 import Bucket, Seaweed
from support.s3_proxy import Proxy
from support.web import Web


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    """A folder with NAME.crt and NAME.key. The ca signed server and client. The stranger signed
    new-server and new-client."""
    folder = tmp_path_factory.mktemp("pki")
    for name in ["ca", "stranger", "server", "client", "new-server", "new-client"]:
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        command += f" -subj /CN={name} -keyout {name}.key -out {name}.crt"
        if name not in ["ca", "stranger"]:
            signer = "stranger" if name.startswith("new") else "ca"
            command += f" -CA {signer}.crt -CAkey {signer}.key -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A server with HTTP, the classifier "m" and the density "line". Its `web` calls it."""
    with Server(tmp_path_factory.mktemp("site"), *HTTP, *METRICS) as server:
        fit(server.api)
        fit(server.api, "line", line())
        server.web = Web(server)
        yield server


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with Seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.fixture
def bucket(seaweed):
    """A store that is yet to be made."""
    return Bucket(seaweed, f"tests/{uuid.uuid4()}")


@pytest.fixture
def proxy(seaweed):
    with Proxy(seaweed) as running:
        yield running


@pytest.fixture
def store_kind():
    """A test runs on both kinds if it is given this as a parameter."""
    return "folder"


@pytest.fixture
def start_server(start_server, store_kind, request):
    if store_kind == "folder":
        return start_server
    return functools.partial(start_server, store=request.getfixturevalue("bucket"))
