"""The command line and the Node example send no token in the clear beyond loopback.

Each client runs in a network namespace of its own, so no address here leads anywhere.
"""

import subprocess

import pytest
from support import BIN, ROOT
from support.programs import environment

CLI = [BIN / "gpserve", "list", "--retry-seconds=0"]
NODE = ["node", ROOT / "client/node/example.mjs"]
CLIENTS = pytest.mark.parametrize("client", [CLI, NODE], ids=["cli", "node"])
OURS = "192.0.2.1:50051"
SERVE_THEN_RUN = f"""
ip link set lo up && ip address add 192.0.2.1/32 dev lo
"$0" --listen {OURS} --store store --token-file token 2>log &
trap 'kill $!; wait' EXIT
until grep -qs ' serving ' log; do kill -0 $! && sleep 0.05; done
"$@"
"""


@pytest.fixture
def isolated(tmp_path):
    (tmp_path / "token").write_text("t" * 32)

    def run(command, address, token="token", **variables):
        env = environment({"GPSERVE_SERVER": address, "GPSERVE_CLIENT_TOKEN_FILE": token})
        return subprocess.run(
            ["unshare", "--map-root-user", "--net", *command],
            env=env | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    return run


@CLIENTS
@pytest.mark.parametrize(
    "address",
    [
        OURS,
        "[2001:db8::1]:50051",
        "localhost.test:50051",
        "127.0.0.1.test:50051",
        "127.0.0.1:1@192.0.2.1:50051",
        "dns:///gpserve.test:50051",
        "dns://192.0.2.1/localhost:50051",
        f"ipv4:127.0.0.1:50051,{OURS}",
    ],
)
def test_a_token_stays_on_this_machine(isolated, client, address):
    result = isolated(client, address, GPSERVE_INSECURE="1", GPSERVE_CLIENT_INSECURE="0")
    assert result.returncode == 1
    assert "in the clear;" in result.stderr and "--insecure" in result.stderr
    assert "t" * 32 not in result.stderr


@CLIENTS
@pytest.mark.parametrize(
    ("address", "variables"),
    [
        ("127.8.9.1:50051", {}),
        ("localhost", {}),
        ("[::1]:50051", {}),
        ("dns:///localhost:50051", {}),
        ("unix:socket", {}),
        (OURS, {"GPSERVE_CLIENT_TLS": "1"}),
    ],
)
def test_loopback_and_tls_get_as_far_as_reading_the_token(isolated, client, address, variables):
    said = isolated(client, address, token="absent-file", **variables).stderr
    assert "absent-file" in said and "in the clear;" not in said


@CLIENTS
@pytest.mark.parametrize(
    ("flags", "variables"), [(["--insecure"], {}), ([], {"GPSERVE_CLIENT_INSECURE": "1"})]
)
def test_insecure_lets_it_go(isolated, client, flags, variables):
    command = ["bash", "-ec", SERVE_THEN_RUN, BIN / "gpserve-server", *client, *flags]
    result = isolated(command, OURS, **variables)
    assert result.returncode == 0, result.stderr
