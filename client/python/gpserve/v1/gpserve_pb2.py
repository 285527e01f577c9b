"""The messages of gpserve.proto.

Code from protoc refuses any runtime older than itself. Descriptors suit every runtime from 3.20, so
the classes are built from those that client/python/generate wrote.
"""

from importlib import resources

from google.protobuf import descriptor_pb2, descriptor_pool, timestamp_pb2  # noqa: F401
from google.protobuf.internal import builder

_compiled = resources.files(__package__).joinpath("gpserve.binpb").read_bytes()
_file = descriptor_pb2.FileDescriptorSet.FromString(_compiled).file[0]

DESCRIPTOR = descriptor_pool.Default().AddSerializedFile(_file.SerializeToString())
builder.BuildMessageAndEnumDescriptors(DESCRIPTOR, globals())
builder.BuildTopDescriptorsAndMessages(DESCRIPTOR, __name__, globals())
