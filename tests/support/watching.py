"""Sees which files another process opens."""

import contextlib
import ctypes
import os
import struct

IN_CLOSE_NOWRITE, IN_OPEN = 0x10, 0x20
EVENT = struct.Struct("iIII")


@contextlib.contextmanager
def opened_in(folder):
    """Yields a list that holds, after the block, a file's name for each time that it was opened."""
    libc, names = ctypes.CDLL(None), []
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as queue:
        # Without the closings between them, the kernel would merge the openings of one file.
        mask = IN_OPEN | IN_CLOSE_NOWRITE
        assert libc.inotify_add_watch(queue.fileno(), bytes(folder), mask) >= 0
        yield names
        while events := queue.read(1 << 16):
            while events:
                _, kind, _, length = EVENT.unpack_from(events)
                name, events = events[EVENT.size :][:length], events[EVENT.size + length :]
                if kind & IN_OPEN:
                    names.append(name.rstrip(b"\0").decode())
