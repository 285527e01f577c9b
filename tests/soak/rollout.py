"""Replaces two replicas at the pace of deploy/kubernetes, under a client that has the manual's
service config and is otherwise gRPC's default. It fails if any call does.

Real servers stand in for pods, and a DNS server on loopback for the headless Service.
"""

import argparse
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import grpc
import yaml
from support import ROOT, Server
from support.cases import fit, load, predict
from support.names import NameServer


def main() -> None:
    spec = yaml.safe_load((ROOT / "deploy/kubernetes/deployment.yaml").read_text())["spec"]
    variables = spec["template"]["spec"]["containers"][0]["env"]
    delay = next(each["value"] for each in variables if each["name"] == "GPSERVE_DRAIN_DELAY")
    parser = argparse.ArgumentParser(prog="tests/soak/run rollout", description=__doc__)
    parser.add_argument("--min-ready-seconds", type=float, default=spec["minReadySeconds"])
    pace = parser.parse_args().min_ready_seconds

    with ExitStack() as stack:
        store = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "store"
        names = stack.enter_context(NameServer())
        ready: list[Server] = []

        def publish() -> None:
            names.addresses = [replica.address.partition(":")[0] for replica in ready]

        def add(host: str, port: str) -> None:
            replica = Server(store, "--drain-delay", delay)
            replica.address = f"{host}:{port}"
            ready.append(stack.enter_context(replica))
            publish()

        add("127.0.0.1", "0")
        port = ready[0].address.partition(":")[2]
        add("127.0.0.2", port)
        fit(ready[0].api)
        add("127.0.0.3", port)
        names.addresses = names.addresses[:2]
        config = ("grpc.service_config", (ROOT / "deploy/service-config.json").read_text())
        api = ready[0].connect(address=names.target(port), options=[config])

        def succeeds() -> bool:
            time.sleep(0.05)
            try:
                return bool(predict(api))
            except grpc.RpcError:
                return False

        # At worst, the client has looked the name up just before the first replica is told to go.
        assert succeeds()
        with load(succeeds) as results:
            first = ready.pop(0)
            publish()
            first.process.send_signal(signal.SIGTERM)
            add("127.0.0.4", port)
            time.sleep(pace)
            second = ready.pop(0)
            publish()
            second.stop()
            time.sleep(10)
    print(f"{results.count(False)} of {len(results)} calls failed")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
