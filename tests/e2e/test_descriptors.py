"""A server that runs short of file descriptors goes on serving, and recovers."""

import contextlib
import resource
import socket

import grpc
from support import wait_until
from support.cases import fit, predict
from support.programs import HTTP
from support.web import Web

LIMIT = 128
LIMITED = ["prlimit", f"--nofile={LIMIT}:{LIMIT}"]


@contextlib.contextmanager
def idle_connections(address, count):
    host, port = address.split(":")
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(socket.create_connection((host, port), 60)) for _ in range(count)
        ]


def takes_a_new_client(server):
    with contextlib.suppress(grpc.RpcError):
        return server.connect().ListModels(timeout=1).models


def test_idle_http_clients_leave_room_for_grpc(start_server):
    server = start_server(*HTTP, wrapper=LIMITED)
    with idle_connections(server.serving["http"], 2 * LIMIT):
        assert Web(server).ok("/v2/health/live")
        assert fit(server.connect()).version == 1


def test_idle_grpc_clients_leave_room_for_the_store(start_server):
    server = start_server(wrapper=LIMITED)
    fit(server.api)
    with idle_connections(server.address, 2 * LIMIT) as connections:
        assert connections[-1].recv(1) == b""
        assert predict(server.api, fit(server.api).name).model.version == 2
    wait_until(lambda: takes_a_new_client(server))


def test_the_port_outlives_a_moment_without_any_descriptor(server):
    fit(server.api)
    usual = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    assert not takes_a_new_client(server)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, usual)
    wait_until(lambda: takes_a_new_client(server))
