"""A real S3 server on loopback, and stores in its bucket."""

import contextlib
import hashlib
import hmac
import http.client
import json
import os
import re
import socket
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, quote

from .programs import wait_until

CACHE = os.environ.get("GPSERVE_CACHE", Path.home() / ".cache/gpserve")
WEED = Path(CACHE) / "s3/bin/weed"
BUCKET, KEY_ID, SECRET = "shared", "the-key-id", "the/secret+key"


@dataclass
class Request:
    method: str
    target: str
    body: bytes = b""
    headers: dict = field(default_factory=dict)  # by names in lower case


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


def authorization(request, names, key_id, secret, region="us-east-1"):
    """The header of Signature Version 4, by AWS's definition."""
    path, _, query = request.target.partition("?")
    pairs = [[quote(part, safe="") for part in pair] for pair in parse_qsl(query, True)]
    lines = [request.method, path, "&".join(map("=".join, sorted(pairs)))]
    lines += [f"{name}:{request.headers[name]}" for name in sorted(names)]
    lines += ["", signed := ";".join(sorted(names)), hashlib.sha256(request.body).hexdigest()]
    scope = [request.headers["x-amz-date"][:8], region, "s3", "aws4_request"]
    text = ["AWS4-HMAC-SHA256", request.headers["x-amz-date"], "/".join(scope)]
    text.append(hashlib.sha256("\n".join(lines).encode()).hexdigest())
    digest = f"AWS4{secret}".encode()
    for part in [*scope, "\n".join(text)]:
        digest = hmac.digest(digest, part.encode(), "sha256")
    credential = "/".join([key_id, *scope])
    return f"{text[0]} Credential={credential}, SignedHeaders={signed}, Signature={digest.hex()}"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class Seaweed:
    """SeaweedFS with one bucket, which demands signed requests."""

    def __init__(self, folder):
        self.folder = folder
        parts = ["master", "volume", "filer", "s3"]
        flags = [f"{part}.port{kind}" for part in parts for kind in ["", ".grpc"]]
        self.ports = dict(zip(flags, free_ports(len(flags)), strict=True))
        self.address = f"127.0.0.1:{self.ports['s3.port']}"

    def __enter__(self):
        keys = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false"
        command += " -master.peers=none -master.volumeSizeLimitMB=256 -volume.max=32"
        command += " -volume.minFreeSpace=0 -s3 -s3.config=s3.json -s3.port.iceberg=0"
        command += " -s3.localSocket=s3.sock -filer.localSocket=filer.sock"
        ports = [f"-{flag}={port}" for flag, port in self.ports.items()]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [WEED, *command.split(), *ports],
                cwd=self.folder,
                env={"HOME": str(self.folder)},
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(self._is_ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        for flag, port in self.ports.items():  # No flag moves these.
            Path(f"/tmp/seaweedfs-{flag.split('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        time.sleep(0.1)
        with contextlib.suppress(ConnectionError):
            self.send(Request("PUT", f"/{BUCKET}"))
            # It is the second write that waits for a new master to warm up, for some ten seconds.
            writes = [Request("PUT", f"/{BUCKET}/ready", b"yes")] * 2
            return all(self.send(write).status == 200 for write in writes)
        return False

    def send(self, request):
        """Signs a request anew, and passes on only its conditions and its range."""
        kept = {"if-match", "if-none-match", "range"} & set(request.headers)
        headers = {name: request.headers[name] for name in kept} | {
            "host": self.address,
            "x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()),
            "x-amz-content-sha256": hashlib.sha256(request.body).hexdigest(),
        }
        request = Request(request.method, request.target, request.body, headers)
        headers["authorization"] = authorization(request, list(headers), KEY_ID, SECRET)
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(request.method, request.target, request.body, headers)
            reply = connection.getresponse()
            etag = {"ETag": reply.headers["ETag"]} if "ETag" in reply.headers else {}
            return Response(reply.status, reply.read(), etag)


class Bucket:
    """A store under a prefix. A Server takes it in place of a folder, and reaches it at `url`."""

    def __init__(self, seaweed, prefix, url=None):
        self.seaweed, self.prefix = seaweed, prefix
        self.env = {
            "AWS_ENDPOINT_URL": url or f"http://{seaweed.address}",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "*",
        }

    def __str__(self):
        return f"s3://{BUCKET}/{self.prefix}"

    def through(self, proxy):
        return Bucket(self.seaweed, self.prefix, proxy.url)

    def ask(self, method, key, body=b""):
        reply = self.seaweed.send(Request(method, f"/{BUCKET}/{self.prefix}/{key}", body))
        assert reply.status < 300, reply
        return reply.body

    def objects(self, start=""):
        """The keys, without the prefix."""
        query = f"list-type=2&prefix={self.prefix}/{start}"
        listing = self.seaweed.send(Request("GET", f"/{BUCKET}?{query}")).body.decode()
        return re.findall(f"<Key>{self.prefix}/(.*?)</Key>", listing)
