"""The package's exceptions and warnings."""

import functools
import inspect
import warnings
from collections.abc import Mapping
from importlib import resources
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, message_factory
from grpc import StatusCode as Code


class Error(grpc.RpcError):
    """A call that failed. `reason` is the API's stable name for the cause, if there is one."""

    def __init__(
        self,
        message: str,
        code: Code = Code.UNKNOWN,
        reason: str = "",
        metadata: Mapping[str, str] | None = None,
        trailers: tuple[tuple[str, Any], ...] = (),
    ) -> None:
        super().__init__(message)
        self._code = code
        self._trailers = trailers
        self.reason = reason
        self.metadata = dict(metadata or {})

    @property
    def column(self) -> str | None:
        return self.metadata.get("column")

    @property
    def row(self) -> int | None:
        """The row at fault, from 1."""
        return int(self.metadata["row"]) if "row" in self.metadata else None

    def code(self) -> Code:
        return self._code

    def details(self) -> str:
        return str(self)

    def trailing_metadata(self) -> tuple[tuple[str, Any], ...]:
        return self._trailers


class InvalidInput(Error, ValueError):
    """The rows, the options or a name are at fault."""


class NotFound(Error, LookupError):
    """There is no such model, version or alias."""


class PermissionDenied(Error):
    """The token is absent, unknown or of the wrong role, or the server is read-only."""


class Overloaded(Error):
    """The server stayed busy for as long as the client retried."""


class Unavailable(Error, ConnectionError):
    """The server stayed out of reach for as long as the client retried."""


class DeadlineExceeded(Error, TimeoutError):
    """The client's timeout ran out."""


class FitWarning(UserWarning):
    """Something to know before trusting a model."""


class FileWarning(UserWarning):
    """Some lines of a file that a model was asked about were skipped."""


class UnseenCategoryWarning(UserWarning):
    """Some cells held categories that the model never learned."""


KINDS: dict[Code, type[Error]] = {
    Code.INVALID_ARGUMENT: InvalidInput,
    Code.NOT_FOUND: NotFound,
    Code.UNAUTHENTICATED: PermissionDenied,
    Code.PERMISSION_DENIED: PermissionDenied,
    Code.UNAVAILABLE: Unavailable,
    Code.DEADLINE_EXCEEDED: DeadlineExceeded,
}


def translate(failure: Any, address: str) -> Error:
    """The Error for one of gRPC's own."""
    code, message = failure.code(), failure.details() or failure.code().name
    trailers = tuple((key, value) for key, value in failure.trailing_metadata() or ())
    reason, metadata = _error_info(dict(trailers).get("grpc-status-details-bin", b""))
    if code == Code.UNAVAILABLE and not reason:
        message = f"no server answers at {address}: {message}"
    kind = KINDS.get(code, Error)
    if reason == "OVERLOADED":
        kind = Overloaded
    return kind(message, code, reason, metadata, trailers)


def invalid_column(column: str, message: str) -> InvalidInput:
    """What the server would say, for a fault that shows before any call."""
    return InvalidInput(message, Code.INVALID_ARGUMENT, "INVALID_COLUMN", {"column": column})


def warn(message: str, category: type[Warning]) -> None:
    """Warns at the caller's line, however deep in the package the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _error_info(status: bytes) -> tuple[str, Mapping[str, str]]:
    messages = _status_messages()
    info = messages["google.rpc.ErrorInfo"]()
    for detail in messages["google.rpc.Status"].FromString(status).details:
        if detail.type_url.endswith("/google.rpc.ErrorInfo"):
            info.ParseFromString(detail.value)
    return info.reason, info.metadata


@functools.cache
def _status_messages() -> Any:
    """They get a pool of their own, so as not to clash with the user's googleapis-common-protos."""
    compiled = resources.files(f"{__package__}.v1").joinpath("status.binpb").read_bytes()
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(compiled).file)
