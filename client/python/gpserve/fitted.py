"""An estimator's model: its file, and a copy of it on whatever answers its questions."""

import contextlib
import os
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from . import engine, errors
from .client import Client
from .questions import pinned
from .rows import Rows
from .v1 import gpserve_pb2 as pb

Answer = TypeVar("Answer")
Connection = dict[str, Any] | None

SCRATCH = "sklearn-scratch"
SECONDS_TO_DELETE = 5


class Host:
    """A server, or the private engine if there is one and no connection is stated."""

    def __init__(self, connection: Connection) -> None:
        self._process = os.getpid()
        self._engine = engine.running() if connection is None and engine.program() else None
        self.client = (
            Client(self._engine.address, retry_seconds=0)
            if self._engine
            else Client(**connection or {})
        )

    def is_usable(self) -> bool:
        return self._process == os.getpid() and (self._engine is None or self._engine.is_alive())

    def delete_with_me(self, info: pb.ModelInfo) -> None:
        weakref.finalize(self, _delete, self.client, pinned(info), self._process)


def _delete(client: Client, model: str, process: int) -> None:
    if process == os.getpid():  # A forked child leaves its parent's alone.
        with client, contextlib.suppress(errors.Error):
            client.call("DeleteModel", pb.DeleteModelRequest(model=model), SECONDS_TO_DELETE)


class FittedModel:
    """Pickles as the model's file. A scratch copy is deleted with the object that made it."""

    def __init__(self, info: pb.ModelInfo, file: bytes | None, connection: Connection) -> None:
        self.info = info
        self._file = file
        self._connection = connection
        self._copy: tuple[Host, pb.ModelInfo] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedModel, (self.info, self._file, self._connection)

    @classmethod
    def fit(
        cls, name: str | None, on_server: bool, connection: Connection, rows: Rows, **options: Any
    ) -> "FittedModel":
        """Stores a version of `name`, if there is one."""
        host = Host(connection or {} if on_server else None)
        try:
            info = host.client.fit(name or SCRATCH, rows, **options)
        except errors.Unavailable as error:
            if not on_server and not engine.program():
                error.args = (f"{error}. To need none, install the wheel that has the engine",)
            raise
        if not name:
            host.delete_with_me(info)
        model = cls(info, host.client.export(info), connection)
        model._copy = host, info
        return model

    def file(self) -> bytes:
        return self._file or self.ask(Client.export)

    def ask(self, question: Callable[[Client, pb.ModelInfo], Answer]) -> Answer:
        copy = self._copy
        if copy and copy[0].is_usable():
            with contextlib.suppress(errors.NotFound):
                return question(copy[0].client, copy[1])
        host, info = self._copy = self._find_or_load()
        return question(host.client, info)

    def _find_or_load(self) -> tuple[Host, pb.ModelInfo]:
        if self._file is None:
            return Host(self._connection or {}), self.info
        host = Host(self._connection)
        if self.info.name != SCRATCH:  # A token that may only predict cannot load a copy.
            with contextlib.suppress(errors.NotFound):
                if host.client.describe(pinned(self.info)).create_time == self.info.create_time:
                    return host, self.info
        info = host.client.import_(SCRATCH, self._file)
        host.delete_with_me(info)
        return host, info
