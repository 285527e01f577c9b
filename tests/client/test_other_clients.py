"""The Node and grpcurl examples, against a real server."""

import json
import os
import re
import subprocess

from support import ROOT
from support.user import needs


def output(server, *command):
    env = os.environ | {"GPSERVE_SERVER": server.address}
    return subprocess.check_output(command, env=env, text=True, timeout=120)


def test_node(server):
    printed = output(server, "node", ROOT / "client/node/example.mjs")
    low, middle, high = map(float, re.findall(r"p\(pass\) = (\S+)", printed))
    assert 0 < low < middle < high < 1


@needs("grpcurl")
def test_grpcurl(server):
    printed = output(server, ROOT / "client/grpcurl/example.sh")
    health, fit, density, deletion = json.loads("[" + printed.replace("\n}\n{", "},{") + "]")
    assert health == {"status": "SERVING"}
    assert fit["model"]["rows"] == 8
    assert density["mean"][0] < density["mean"][1]
    assert deletion == {"versions": [1]}
