"""Messages and stubs, made from the .proto files in a descriptor pool of their own."""

import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

from google.protobuf import descriptor_pb2, message_factory

ROOT = Path(__file__).resolve().parents[2]
IMPORT_PATHS = [
    ROOT / "proto",
    "/usr/share/grpc-proto",
    "/usr/share/gocode/src/github.com/gogo/googleapis",
]
PROTOS = [
    *(path.relative_to(ROOT / "proto") for path in (ROOT / "proto").rglob("*.proto")),
    "grpc/health/v1/health.proto",
    "grpc/reflection/v1alpha/reflection.proto",
    "google/rpc/status.proto",
    "google/rpc/error_details.proto",
]


def compile_protos():
    with tempfile.NamedTemporaryFile() as out:
        includes = [f"-I{path}" for path in IMPORT_PATHS]
        command = ["protoc", *includes, "--include_imports", f"-o{out.name}", *PROTOS]
        subprocess.run(command, check=True)
        return message_factory.GetMessages(
            descriptor_pb2.FileDescriptorSet.FromString(out.read()).file
        )


MESSAGES = compile_protos()

# Every message by its short name, such as pb.FitRequest. Give an enumerator as its name, in text.
pb = SimpleNamespace(**{name.rpartition(".")[2]: kind for name, kind in MESSAGES.items()})


class Api:
    """The methods of GpService, and Check and Watch of the health service.

    A method takes its request, or the request's fields as keywords: api.GetModel(model="m").
    `api.raw` has gRPC's own callables, for futures.
    """

    def __init__(self, channel, token=None):
        self.metadata = [("authorization", f"Bearer {token}")] if token else []
        self.raw = SimpleNamespace()
        for message in (pb.FitRequest, pb.HealthCheckRequest, pb.ServerReflectionRequest):
            file = descriptor_pb2.FileDescriptorProto()
            message.DESCRIPTOR.file.CopyToProto(file)
            for method in file.service[0].method:
                self._add(channel, f"{file.package}.{file.service[0].name}", method)

    def _add(self, channel, service, method):
        request_type = MESSAGES[method.input_type[1:]]
        sides = (method.client_streaming, method.server_streaming)
        raw = getattr(channel, "_".join("stream" if side else "unary" for side in sides))(
            f"/{service}/{method.name}",
            request_serializer=request_type.SerializeToString,
            response_deserializer=MESSAGES[method.output_type[1:]].FromString,
        )

        def call(request=None, *, timeout=300, **fields):
            if request is None:
                request = request_type(**fields)
            return raw(request, timeout=timeout, metadata=self.metadata)

        setattr(self.raw, method.name, raw)
        setattr(self, method.name, call)


def table(**columns):
    """A Table. A column whose first cell is a string is text."""
    message = pb.Table()
    for name, cells in columns.items():
        column = message.columns.add(name=name)
        (column.text if len(cells) and isinstance(cells[0], str) else column.numbers).extend(cells)
    return message


def error_info(error):
    """The google.rpc.ErrorInfo of a grpc.RpcError."""
    status = pb.Status.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"])
    return pb.ErrorInfo.FromString(status.details[0].value)
