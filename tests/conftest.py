"""Fixtures that every Python test may use."""

import pytest
from support import Server

# They need another Python, in which tests/cluster/run names them.
collect_ignore = ["cluster"]


@pytest.fixture
def start_server(tmp_path):
    """Starts servers that share one scratch store, and ends them after the test."""
    servers = []

    def start(*flags, store=tmp_path / "store", **options):
        servers.append(Server(store, *flags, **options))
        return servers[-1].start()

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def server(start_server):
    """A server with default flags and an empty store."""
    return start_server()
