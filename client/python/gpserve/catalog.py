"""The calls that manage what a server stores, and that read files."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from . import errors, files
from .files import BYTES_IN_A_PART, File
from .options import message
from .questions import pinned
from .rows import Rows, as_rows
from .transport import Transport
from .v1 import gpserve_pb2 as pb

Model = str | pb.ModelInfo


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

    def read(
        self,
        path: File,
        *,
        sheet: str | int | None = None,
        header: bool | int = True,
        encoding: str | None = None,
        separator: str | None = None,
    ) -> pd.DataFrame:
        """Reads CSV, TSV, .xlsx or Parquet, gzipped or not, whatever the file is called.

        Cells of text stay as they are written, but a column of plain whole numbers becomes
        integers. `sheet` is a name, or a number from 1. `header` is the number of the line of
        names, True to find it, or False if there is none.
        """
        if not isinstance(header, bool) and header < 1:
            raise ValueError(f"there is no line {header} for the header; lines count from 1")
        stated = {"sheet": sheet, "encoding": encoding, "separator": separator}
        stated |= {
            "no_header": not header,
            "header_line": None if isinstance(header, bool) else header,
        }
        return files.read(
            path, self._transport, pb.ReadFileRequest(format=message(pb.FileFormat, stated))
        )

    def _rows(
        self,
        rows: Any,
        model: Model = "",
        target: str = "",
        bad_rows: int = 0,
        warning: type[Warning] = errors.FileWarning,
    ) -> Rows:
        """A file is read with the help of the names that it should have."""
        if not isinstance(rows, str | os.PathLike):
            return as_rows(rows)
        layout = message(pb.FileFormat, {"bad_rows": bad_rows})
        opening = pb.ReadFileRequest(model=reference(model), target=target, format=layout)
        frame = files.read(rows, self._transport, opening)
        for note in frame.attrs.get(files.NOTES, ()):
            errors.warn(note, warning)
        return as_rows(frame)

    def _change(self, method: str, request: Any) -> Any:
        """Such a call cannot be repeated safely, so a harmless one first waits out any restart."""
        self._transport.call("ListModels", pb.ListModelsRequest(page_size=1))
        return self._transport.call(method, request, repeatable=False)
