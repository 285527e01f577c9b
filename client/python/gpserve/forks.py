"""Keeps gRPC usable on both sides of a fork, as by multiprocessing.

Recent releases hang in a child if their pool of threads was running. It ends with the last channel,
so idle channels close before a fork, and parent and child connect afresh. Old releases repair
themselves in the child, but only if a channel is open, so they are always left one.
"""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc

REPAIRS_ITSELF = tuple(map(int, grpc.__version__.split(".")[:2])) < (1, 56)


class Forks:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # A finalizer may make a call at any point of another.
        self.open: weakref.WeakSet[Any] = weakref.WeakSet()
        self._kept: list[grpc.Channel] = []
        self._was_used = self._pool_ran_at_fork = self._inherited_a_pool = False

    def admit(self, channel: Any, connect: Callable[[], grpc.Channel]) -> None:
        if self._inherited_a_pool and not _await_pool(running=True):
            raise RuntimeError(
                "gRPC was in use when this process was forked, and would hang here; start "
                "workers with multiprocessing's 'spawn' or 'forkserver', or with joblib"
            )
        if REPAIRS_ITSELF and not self._kept:
            self._kept.append(connect())  # It makes no call, so it never connects.
        self.open.add(channel)
        self._was_used, self._inherited_a_pool = True, False

    def prepare(self) -> None:
        self.lock.acquire()
        if REPAIRS_ITSELF:
            return
        for channel in [each for each in self.open if not each.calls]:
            channel.close()
        if self._was_used and not self.open:
            _await_pool(running=False)
        self._was_used, self._pool_ran_at_fork = bool(self.open), _pool_is_running()

    def adopt(self) -> None:
        # To close the parent's channels, or to drop them, would break its calls.
        self._kept += [channel.disown() for channel in list(self.open)]
        self._inherited_a_pool |= self._pool_ran_at_fork
        self.lock.release()


def _await_pool(running: bool) -> bool:
    """Whether the pool starts, or ends, within a second."""
    for _ in range(200):
        reached = _pool_is_running() == running
        time.sleep(0.005)  # Even if so, since a little work follows its end.
        if reached:
            return True
    return False


def _pool_is_running() -> bool:
    """Looks for the thread that watches over the pool, and is the last of it to end."""
    tasks = Path("/proc/self/task")
    for task in tasks.iterdir() if tasks.is_dir() else []:
        with contextlib.suppress(OSError):
            if (task / "comm").read_bytes() == b"lifeguard\n":
                return True
    return False


FORKS = Forks()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=FORKS.prepare, after_in_parent=FORKS.lock.release, after_in_child=FORKS.adopt
    )
