"""Mixes every call with cancels, deadlines, kills and drains, on a server with little memory.

It fails if the server dies, passes its memory, gives an error that nothing explains, changes an
answer, loses a version that it had acknowledged, or holds anything once its clients have left.
"""

import argparse
import random
import re
import signal
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from support import METRICS, Api, Server, error_info, pb, wait_until
from support.programs import CHANNEL_OPTIONS

from .calls import Call, Script, fit_fixed_models, probe

METHODS = [
    method.name for method in pb.FitRequest.DESCRIPTOR.file.services_by_name["GpService"].methods
]
OUTCOMES = ["OK", "OVERLOADED", "LIMIT_EXCEEDED", "CANCELLED", "DEADLINE_EXCEEDED", "UNAVAILABLE"]
HELD = [
    "gpserve_calls_in_progress",
    "gpserve_fits_running",
    "gpserve_fits_waiting",
    "gpserve_call_bytes",
]
LONGEST_CALL_SECONDS = 10


class Soak:
    """The server lives several lives. Each ends with a kill, a drain, or its clients leaving."""

    def __init__(self, server: Server, clients: int, seed: int) -> None:
        self.server = server
        self.random = random.Random(seed)
        fit_fixed_models(server.api)
        self.answers = probe(server.api)
        self.scripts = [Script(server.api, f"client{n}", seed + n) for n in range(clients)]
        self.calls = [iter(script) for script in self.scripts]

        self.lock = threading.Lock()
        self.in_flight: set[Any] = set()
        self.leaving = False
        self.left_at = 0.0
        self.stopping = False

        self.outcomes: dict[str, Counter[str]] = defaultdict(Counter)
        self.faults: Counter[str] = Counter()
        self.endings: Counter[str] = Counter()
        self.peak_mib = 0.0
        self.slowest_release = 0.0

    def live(self, seconds: float, ending: str) -> None:
        self.leaving = self.stopping = False
        with ThreadPoolExecutor(len(self.calls)) as pool:
            clients = [pool.submit(self.client, calls) for calls in self.calls]
            try:
                time.sleep(seconds)
                assert self.server.process.poll() is None, f"the server died\n{self.server.log()}"
                self.note_memory()
                self.stopping = ending != "leave"
                if ending == "kill":
                    self.server.kill()
                elif ending == "drain":
                    assert self.server.stop(signal.SIGTERM) == 0, self.server.log()
            finally:
                self.leave()
        for client in clients:
            client.result()
        self.endings[ending] += 1
        if ending == "leave":
            self.await_release()
        else:
            self.server.start()
        assert probe(self.server.api) == self.answers, "an answer changed"
        for script in self.scripts:
            script.ledger.audit(self.server.api)

    def client(self, calls: Any) -> None:
        with grpc.insecure_channel(self.server.address, CHANNEL_OPTIONS) as channel:
            api = Api(channel)
            while not self.leaving:
                call = next(calls)
                outcome = self.make(api, call)
                with self.lock:
                    self.outcomes[call.method][outcome] += 1
                if outcome in ("OVERLOADED", "UNAVAILABLE"):
                    time.sleep(0.05)

    def make(self, api: Api, call: Call) -> str:
        """One call in five is cancelled early, and one in five has a short deadline."""
        fate = self.random.choice(["cancel", "deadline", "wait", "wait", "wait"])
        soon = 10 ** self.random.uniform(-3, 0)
        method = getattr(api.raw, call.method)
        streams_back = not hasattr(method, "future")
        running = (method if streams_back else method.future)(
            iter(call.request) if isinstance(call.request, list) else call.request,
            timeout=soon if fate == "deadline" else LONGEST_CALL_SECONDS,
        )
        canceller = threading.Timer(soon, running.cancel)
        with self.lock:
            self.in_flight.add(running)
            if fate == "cancel" or self.leaving:
                canceller.start()
        try:
            call.answered(list(running)[-1] if streams_back else running.result())
            return "OK"
        except grpc.FutureCancelledError:
            return "CANCELLED"
        except grpc.RpcError as error:
            return self.judge(call, error, cancelled=fate == "cancel" or self.leaving)
        finally:
            canceller.cancel()
            with self.lock:
                self.in_flight.remove(running)

    def judge(self, call: Call, error: Any, cancelled: bool) -> str:
        code = error.code().name
        has_reason = "grpc-status-details-bin" in dict(error.trailing_metadata() or ())
        outcome = error_info(error).reason if has_reason and code == "RESOURCE_EXHAUSTED" else code
        explained = {"CANCELLED": cancelled, "UNAVAILABLE": self.stopping}
        if not explained.get(outcome, outcome in OUTCOMES):
            with self.lock:
                self.faults[f"{call.method}: {code}: {error.details()}"] += 1
        return outcome

    def leave(self) -> None:
        with self.lock:
            self.leaving = True
            self.left_at = time.monotonic()
            for running in self.in_flight:
                running.cancel()

    def await_release(self) -> None:
        wait_until(lambda: not any(map(self.server.metrics().get, HELD)))
        self.slowest_release = max(self.slowest_release, time.monotonic() - self.left_at)
        self.note_memory()

    def note_memory(self) -> None:
        status = Path(f"/proc/{self.server.process.pid}/status").read_text()
        self.peak_mib = max(self.peak_mib, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024)

    def report(self, memory_mib: int) -> bool:
        """Prints the figures, and returns whether all was well."""
        total = sum(self.outcomes.values(), Counter())
        print(f"{'':20}", *OUTCOMES)
        for name, counts in [*((name, self.outcomes[name]) for name in METHODS), ("all", total)]:
            print(f"{name:20}", *(f"{counts[outcome]:{len(outcome)}}" for outcome in OUTCOMES))
        print("Endings:", ", ".join(f"{count} {name}" for name, count in self.endings.items()))
        print(f"Peak memory: {self.peak_mib:.0f} of {memory_mib} MiB")
        print(f"Slowest release after every client had left: {self.slowest_release:.2f} s")

        faults = [f"{count} times, {fault}" for fault, count in self.faults.items()]
        faults += [f"{name} never succeeded" for name in METHODS if not self.outcomes[name]["OK"]]
        if self.peak_mib > memory_mib:
            faults.append("the server passed its memory")
        print(*(f"FAULT: {fault}" for fault in faults) if faults else ["No faults."], sep="\n")
        return not faults


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/soak/run", description=__doc__)
    for flag, default in {
        "--seconds": 600,
        "--memory-mb": 512,
        "--clients": 8,
        "--seed": 1,
    }.items():
        parser.add_argument(flag, type=int, default=default, metavar=str(default))
    options = parser.parse_args()
    flags = [*METRICS, "--memory-mb", options.memory_mb, "--drain-timeout", 1]
    endings = ["leave", "kill", "leave", "drain"] * max(1, round(options.seconds / 120))
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "store", *flags) as server:
        soak = Soak(server, options.clients, options.seed)
        try:
            for ending in endings:
                soak.live(options.seconds / len(endings), ending)
        except (AssertionError, grpc.RpcError) as error:
            soak.faults[f"the run ended early: {error}"] += 1
        sys.exit(0 if soak.report(options.memory_mb) else 1)


if __name__ == "__main__":
    main()
