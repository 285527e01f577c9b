"""Both ports have one TLS, whose files can be renewed under a running server."""

import shutil
import ssl
import time

import grpc
import pytest
from support import failed_start, wait_until
from support.cases import fit
from support.programs import HTTP
from support.web import Web


def install(pki, folder, certificate="server", key="server", authority="ca"):
    """Returns the flags for copies of these files."""
    files = {"cert": f"{certificate}.crt", "key": f"{key}.key", "client-ca": f"{authority}.crt"}
    return [
        f"--tls-{flag}={shutil.copy(pki / file, folder / flag)}" for flag, file in files.items()
    ]


def connect(server, pki, authority, client):
    files = [f"{authority}.crt", *([f"{client}.key", f"{client}.crt"] if client else [])]
    return server.connect(
        credentials=grpc.ssl_channel_credentials(*((pki / file).read_bytes() for file in files))
    )


def ports_open_to(server, pki, authority="ca", client="client"):
    """Those on which a new connection gets an answer."""
    context = ssl.create_default_context(cafile=pki / f"{authority}.crt")
    if client:
        context.load_cert_chain(pki / f"{client}.crt", pki / f"{client}.key")
    calls = {
        "grpc": connect(server, pki, authority, client).ListModels,
        "http": lambda: Web(server, context=context).call("ListModels"),
    }
    for port, call in list(calls.items()):
        try:
            call()
        except (grpc.RpcError, OSError):
            del calls[port]
    return set(calls)


BOTH = {"grpc", "http"}


def test_both_ports_demand_the_same(start_server, pki, tmp_path):
    flags = install(pki, tmp_path)
    mutual, simple = start_server(*HTTP, *flags), start_server(*HTTP, *flags[:2])
    assert ports_open_to(mutual, pki) == ports_open_to(simple, pki, client=None) == BOTH
    assert ports_open_to(mutual, pki, client=None) == set()
    assert ports_open_to(mutual, pki, client="new-client") == set()
    with pytest.raises(OSError):
        Web(simple).call("ListModels")


def test_the_load_tester_proves_itself_and_checks_the_server(start_server, pki, tmp_path):
    (tokens := tmp_path / "tokens").write_text("secret")
    server = start_server(*HTTP, *install(pki, tmp_path), "--token-file", tokens)
    files = ((pki / file).read_bytes() for file in ["ca.crt", "client.key", "client.crt"])
    fit(server.connect("secret", grpc.ssl_channel_credentials(*files)))
    flags = ["--tls-cert", pki / "client.crt", "--tls-key", pki / "client.key", "--seconds", 0.1]
    flags += ["--token-file", tokens, "--http"]
    address, trusting = server.serving["http"], ["--tls-ca", pki / "ca.crt"]
    assert " 0 errors" in server.cli("bench", "m", "x=1", *flags, address, *trusting).stdout
    for wrong in [
        [address, "--tls-ca", pki / "stranger.crt"],
        [address.replace("127.0.0.1", "localhost"), *trusting],
    ]:
        said = server.cli("bench", "--rpc", "health", *flags, *wrong, check=False).stderr
        assert "certificate verify failed" in said


def test_a_renewal_is_taken_up_once_it_is_whole_and_cuts_nobody_off(start_server, pki, tmp_path):
    server = start_server(*HTTP, *install(pki, tmp_path))
    connected = connect(server, pki, "ca", "client")
    connected.ListModels()

    shutil.copy(pki / "new-server.crt", tmp_path / "cert")
    wait_until(lambda: server.events("tls_renewal_failed"))
    time.sleep(1.5)  # Long enough for gRPC to have read it too, had it been let.
    assert ports_open_to(server, pki) == BOTH

    install(pki, tmp_path, "new-server", "new-server", "stranger")
    wait_until(lambda: ports_open_to(server, pki, "stranger", "new-client") == BOTH)
    assert ports_open_to(server, pki, "stranger", "client") == set()
    assert server.events("tls_renewed")
    assert list(connected.ListModels().models) == []


def test_files_that_are_not_sound_stop_the_start(pki, tmp_path):
    assert "pair" in failed_start("--store", tmp_path, *install(pki, tmp_path, key="client"))
    flags = install(pki, tmp_path)
    (tmp_path / "client-ca").write_text("no certificate")
    assert "PEM" in failed_start("--store", tmp_path, *flags)


def test_a_key_may_come_from_a_pipe(start_server, pki):
    piped = ["bash", "-c", 'exec "$@" --tls-key <(cat "$0")', pki / "server.key"]
    server = start_server(*HTTP, "--tls-cert", pki / "server.crt", wrapper=piped)
    time.sleep(1.5)  # Past the first look for a renewal.
    assert ports_open_to(server, pki, client=None) == BOTH
    assert server.events("tls_renewal_failed") == []
