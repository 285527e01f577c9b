"""gRPC channels that balance, notice a dead peer, and survive a fork."""

import ipaddress
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import grpc
from google.protobuf import descriptor_pb2

from .forks import FORKS
from .v1 import gpserve_pb2 as pb

Credentials: TypeAlias = grpc.ChannelCredentials | Callable[[], grpc.ChannelCredentials]

OPTIONS = {
    "grpc.max_receive_message_length": -1,
    "grpc.enable_http_proxy": 0,  # gRPC would proxy even loopback
    "grpc.use_local_subchannel_pool": 1,  # so that a new client inherits no backoff
    "grpc.service_config": json.dumps({"loadBalancingConfig": [{"round_robin": {}}]}),
    # Find a restarted or replaced server at once, and not after gRPC's half a minute.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1_000,
    "grpc.dns_min_time_between_resolutions_ms": 1_000,
    # End a call to a frozen server. Later releases of gRPC read the second timeout.
    "grpc.keepalive_time_ms": 20_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.ping_timeout_ms": 20_000,
    "grpc.http2.max_pings_without_data": 0,
}

_FILE = descriptor_pb2.FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
METHODS = {method.name: method for method in _FILE.service[0].method}


def is_loopback(address: str) -> bool:
    """Whether every host that a gRPC target names is this machine."""
    if address.startswith(("unix:", "unix-abstract:")):
        return True
    scheme, _, rest = address.partition(":")
    if scheme in ("ipv4", "ipv6"):
        return all(map(_is_loopback_host, rest.split(",")))
    return _is_loopback_host(rest.removeprefix("///") if scheme == "dns" else address)


def _is_loopback_host(host_and_port: str) -> bool:
    host, colon, port = host_and_port.rpartition(":")
    if not (colon and port.isdigit()):
        host = host_and_port
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Channel:
    """`with channel as stubs` gives a callable for each method. It connects when first used."""

    def __init__(
        self, address: str, credentials: Credentials | None, options: Mapping[str, Any]
    ) -> None:
        self._address = address
        self._credentials = credentials
        self._options = list((OPTIONS | dict(options)).items())
        self._channel: grpc.Channel | None = None
        self._stubs: dict[str, Any] = {}
        self.calls = 0

    def __enter__(self) -> dict[str, Any]:
        with FORKS.lock:
            if self._channel is None:
                FORKS.admit(self, self._connect)
                self._channel = self._connect()
                self._stubs = {name: _stub(self._channel, name) for name in METHODS}
            self.calls += 1
            return self._stubs

    def __exit__(self, *_: object) -> None:
        with FORKS.lock:
            self.calls -= 1

    def close(self) -> None:
        with FORKS.lock:
            channel = self.disown()
        if channel:
            channel.close()

    def disown(self) -> grpc.Channel | None:
        channel, self._channel, self._stubs = self._channel, None, {}
        FORKS.open.discard(self)
        return channel

    def _connect(self) -> grpc.Channel:
        if self._credentials is None:
            return grpc.insecure_channel(self._address, self._options)
        credentials = self._credentials() if callable(self._credentials) else self._credentials
        return grpc.secure_channel(self._address, credentials, self._options)


def _stub(channel: grpc.Channel, name: str) -> Any:
    method = METHODS[name]
    sides = (method.client_streaming, method.server_streaming)
    return getattr(channel, "_".join("stream" if side else "unary" for side in sides))(
        f"/{_FILE.package}.{_FILE.service[0].name}/{name}",
        request_serializer=lambda message: message.SerializeToString(),
        response_deserializer=getattr(pb, method.output_type.rpartition(".")[2]).FromString,
    )
