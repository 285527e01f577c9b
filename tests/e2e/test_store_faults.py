"""Crashes and disk faults, at every step of every change and at random moments."""

import copy
import errno
import itertools
import os
import random
import threading

import grpc
import pytest
from support import BIN, error_info, wait_until
from support.cases import export, fit, import_file, inventory, predict, refused, signs

BEFORE = {"m": ([1, 2], {"prod": 1}), "old": ([1, 2], {})}
# Each change, and the states that it may leave. The last is the finished one.
CHANGES = {
    "first fit": (lambda api: fit(api, "new"), [{"new": ([1], {})}]),
    "refit": (lambda api: fit(api), [{"m": ([1, 2, 3], {"prod": 1})}]),
    "new alias": (
        lambda api: api.SetAlias(model="old", alias="a"),
        [{"old": ([1, 2], {"a": 2})}],
    ),
    "moved alias": (
        lambda api: api.SetAlias(model="m", alias="prod"),
        [{"m": ([1, 2], {"prod": 2})}],
    ),
    "delete": (lambda api: api.DeleteModel(model="old"), [{"old": ([2], {})}, {"old": None}]),
}


def after(difference):
    return {name: state for name, state in (BEFORE | difference).items() if state}


class Disk:
    """A server whose changes to the store pass through tests/server/disk_faults.cc."""

    def __init__(self, start_server, folder):
        folder.mkdir()
        self.plan, self.trace = folder / "plan", folder / "trace"
        env = {"LD_PRELOAD": str(BIN / "libdisk_faults.so"), "DISK_FAULTS": str(folder)}
        self.server = start_server(store=folder / "store", env=env)
        for name in ["m", "m", "old", "old"]:
            fit(self.server.api, name)
        self.server.api.SetAlias(model="m@1", alias="prod")
        self.trace.write_text("")

    def steps(self):
        return [line.split() for line in self.trace.read_text().splitlines()]


def each_fault(start_server, tmp_path, change, error):
    """Yields a server and the client's error, for a fault at each step of a change in turn."""
    for step in itertools.count(1):
        disk = Disk(start_server, tmp_path / str(step))
        disk.plan.write_text(f"{step} {error}")
        try:
            change(disk.server.api)
            failure = None
        except grpc.RpcError as caught:
            failure = caught
        disk.plan.unlink()
        if len(disk.steps()) < step:
            assert step > 2
            return
        yield disk.server, failure
        disk.server.kill()


def assert_all_served(server):
    for name, (versions, _) in inventory(server.api).items():
        for version in versions:
            assert predict(server.api, f"{name}@{version}").label == ["minus", "plus", "plus"]


def test_a_fit_is_synced_before_it_appears_and_before_it_is_acknowledged(start_server, tmp_path):
    disk = Disk(start_server, tmp_path / "disk")
    fit(disk.server.api, "new")
    steps = [f"{call} {os.path.basename(path)}" for call, path in disk.steps()]
    order = ["mkdir new", "fsync models", "write .incoming", "fsync .incoming", "link 1.model"]
    assert sorted(order, key=steps.index) == order
    assert steps[-1] == "fsync new"


@pytest.mark.parametrize(("change", "states"), CHANGES.values(), ids=CHANGES)
def test_a_crash_at_any_step_leaves_a_whole_state(start_server, tmp_path, change, states):
    for server, failure in each_fault(start_server, tmp_path, change, error=0):
        assert failure.code() == grpc.StatusCode.UNAVAILABLE
        assert inventory(server.restart().api) in [BEFORE, *map(after, states)]
        assert_all_served(server)
        wait_until(lambda server=server: server.events("store_checked"))
        assert list(server.store.rglob(".incoming")) == []


@pytest.mark.parametrize("name", CHANGES)
def test_a_disk_error_at_any_step_harms_nothing(start_server, tmp_path, name):
    change, states = CHANGES[name]
    failures = 0
    for server, failure in each_fault(start_server, tmp_path, change, errno.EIO):
        if failure is None:
            assert inventory(server.api) == after(states[-1])
            continue
        failures += 1
        assert error_info(failure).reason == "STORE_FAILED"
        assert len(server.events("store_failed")) == 1
        # What a delete has removed cannot be put back.
        allowed = [BEFORE, *map(after, states)] if name == "delete" else [BEFORE]
        assert inventory(server.api) in allowed
        assert_all_served(server)
        assert predict(server.api, fit(server.api).name).model.version > 2
    assert failures >= 2


def test_a_full_disk_fails_that_fit_only(start_server):
    server = start_server(wrapper=["prlimit", "--fsize=500000"])
    fit(server.api)
    with refused("RESOURCE_EXHAUSTED", "STORE_FULL", "delete old versions"):
        fit(server.api, rows=signs(6, ("a" * 300_000, "b" * 300_000)))
    assert predict(server.api).model.version == 1
    assert list(server.store.rglob(".incoming")) == []
    assert fit(server.api).version == 2


class Ledger:
    """Makes random changes to the model "m", and knows what the store may hold after a crash."""

    def __init__(self, file):
        self.file, self.random = file, random.Random(0)
        self.acknowledged = {"versions": [], "aliases": {}}
        self.highest = 0

    def change(self, api):
        versions, aliases = self.acknowledged.values()
        self.pending, self.adding = copy.deepcopy(self.acknowledged), False
        free = [version for version in versions if version not in aliases.values()]
        if len(free) > self.random.randrange(1, 4):
            self.pending["versions"].remove(version := self.random.choice(free))
            api.DeleteModel(model=f"m@{version}")
        elif versions and self.random.random() < 0.5:
            alias, version = self.random.choice("ab"), self.random.choice(versions)
            self.pending["aliases"][alias] = version
            api.SetAlias(model=f"m@{version}", alias=alias)
        else:
            self.adding = True
            info = fit(api) if self.random.random() < 0.3 else import_file(api, "m", self.file)
            self.add(info.version)
        self.acknowledged = self.pending

    def add(self, version):
        assert version > self.highest
        self.pending["versions"].append(version)
        self.highest = version

    def reconcile(self, api):
        versions, aliases = inventory(api).get("m", ([], {}))
        if self.adding and len(versions) > len(self.acknowledged["versions"]):
            self.add(versions[-1])
        found = {"versions": versions, "aliases": aliases}
        assert found in [self.acknowledged, self.pending]
        self.acknowledged = found


def test_hundreds_of_kills_at_random_moments_lose_nothing(server):
    fit(server.api, "source")
    ledger, moments = Ledger(export(server.api, "source")), random.Random(1)
    for _ in range(int(os.environ.get("GPSERVE_KILLS", 200))):
        ledger.change(server.api)
        killer = threading.Timer(moments.uniform(0, 0.02), server.process.kill)
        killer.start()
        with pytest.raises(grpc.RpcError) as caught:
            while True:
                ledger.change(server.api)
        assert caught.value.code() == grpc.StatusCode.UNAVAILABLE
        killer.join()
        ledger.reconcile(server.restart().api)
        assert_all_served(server)
