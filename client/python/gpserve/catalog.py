"""The calls that manage what a server stores."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .questions import pinned
from .transport import Transport
from .v1 import gpserve_pb2 as pb

Model = str | pb.ModelInfo
File = str | os.PathLike[str]

BYTES_IN_A_PART = 1 << 19


def reference(model: Model) -> str:
    return model if isinstance(model, str) else pinned(model)


class Catalog:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def describe(self, model: Model) -> pb.ModelInfo:
        """One version, and what its fit found."""
        if not isinstance(model, str):
            return model
        info: pb.ModelInfo = self._transport.call("GetModel", pb.GetModelRequest(model=model)).model
        return info

    def models(self) -> list[pb.ModelListing]:
        """Every name, with its versions and aliases."""
        request, found = pb.ListModelsRequest(page_size=1000), []
        while True:
            page = self._transport.call("ListModels", request)
            found += page.models[:]
            if not page.next_page_token:
                return found
            request.page_token = page.next_page_token

    def versions(self, name: str) -> list[pb.ModelInfo]:
        return list(
            self._transport.call("ListVersions", pb.ListVersionsRequest(name=name)).versions
        )

    def alias(self, model: Model, alias: str, remove: bool = False) -> int:
        """Points an alias at a version, or removes it. Returns the version that it named, or 0."""
        named = model.name if remove and not isinstance(model, str) else reference(model)
        request = pb.SetAliasRequest(model=named, alias=alias, remove=remove)
        return int(self._change("SetAlias", request).previous_version)

    def delete(self, model: Model) -> list[int]:
        """Deletes one version, or all those of a bare name. Returns their numbers."""
        request = pb.DeleteModelRequest(model=reference(model))
        return list(self._change("DeleteModel", request).versions)

    def export(self, model: Model, path: File | None = None) -> bytes:
        """The model's file, which holds training rows. `path` must not exist yet."""
        parts = self._transport.call("ExportModel", pb.ExportModelRequest(model=reference(model)))
        data = b"".join(part.data for part in parts)
        if path is not None:
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(data)
        return data

    def import_(self, name: str, file: bytes | File) -> pb.ModelInfo:
        """Stores an exported model as the latest version of `name`."""
        data = file if isinstance(file, bytes) else Path(file).read_bytes()

        def parts() -> Iterator[pb.ImportModelRequest]:
            for start in range(0, max(len(data), 1), BYTES_IN_A_PART):
                yield pb.ImportModelRequest(name=name, data=data[start : start + BYTES_IN_A_PART])

        info: pb.ModelInfo = self._change("ImportModel", parts).model
        return info

    def _change(self, method: str, request: Any) -> Any:
        """Such a call cannot be repeated safely, so a harmless one first waits out any restart."""
        self._transport.call("ListModels", pb.ListModelsRequest(page_size=1))
        return self._transport.call(method, request, repeatable=False)
