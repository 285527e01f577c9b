"""Stands between a server and SeaweedFS, and misbehaves as a test tells it to."""

import contextlib
import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .s3 import KEY_ID, SECRET, Request, Response, authorization

HANG_UP = Response(0)


def error(status, code, message="", **headers):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return Response(status, body.encode(), headers)


def is_commit(request):
    return request.method == "PUT" and "/manifests/" in request.target


class Proxy:
    """Checks each signature strictly, against `keys`, which is {id: (secret, session token)}.

    `rule(request)` sees each request first. It returns a Response, or None to let the request pass,
    which it may have changed. With an ssl `context` the proxy speaks TLS.
    """

    def __init__(self, seaweed, context=None):
        self.forward = seaweed.send
        self.keys, self.region = {KEY_ID: (SECRET, None)}, "us-east-1"
        self.rule = lambda request: None
        self.seen = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        if context:
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if context else ''}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def once(self, applies, rule):
        """Has `rule` deal with the next request to which it `applies`, and with no other."""
        unused = threading.Lock()
        self.rule = lambda request: (
            rule(request) if applies(request) and unused.acquire(blocking=False) else None
        )

    def answer(self, request):
        self.seen.append(request)
        refusal = self._check(request)
        return self.rule(request) or refusal or self.forward(request)

    def _check(self, request):
        given = request.headers.get("authorization", "")
        parts = re.search(r"Credential=(.*?)/.*SignedHeaders=(.*?),", given)
        if not parts or parts[1] not in self.keys:
            return error(403, "InvalidAccessKeyId")
        (secret, token), names = self.keys[parts[1]], parts[2].split(";")
        is_sound = (
            given == authorization(request, names, parts[1], secret, self.region)
            and all(name in names for name in request.headers if name.startswith("x-amz-"))
            and request.headers["x-amz-content-sha256"] == hashlib.sha256(request.body).hexdigest()
            and request.headers.get("x-amz-security-token") == token
        )
        return None if is_sound else error(403, "SignatureDoesNotMatch")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # Tests kill their servers.
            super().handle()

    def respond(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        response = self.server.proxy.answer(Request(self.command, self.path, body, headers))
        if response is HANG_UP:
            self.close_connection = True
            return
        self.send_response(response.status)
        for name, value in ({"Content-Length": len(response.body)} | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)
        # A body that is shorter than it claims is one that was cut off.
        self.close_connection = "Content-Length" in response.headers

    do_GET = do_PUT = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass
