"""Calls a server's HTTP port, which the flags HTTP open."""

import http.client
import json
import socket
from types import SimpleNamespace


class Web:
    """Each request has a connection of its own, over TLS if there is an ssl `context`."""

    def __init__(self, server, token=None, context=None):
        self.address, self.context = server.serving["http"], context
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, method, path, body=None, headers=None):
        """A body that is not bytes goes as JSON. Returns the status, the headers and the JSON."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        connection = (
            http.client.HTTPSConnection(self.address, timeout=300, context=self.context)
            if self.context
            else http.client.HTTPConnection(self.address, timeout=300)
        )
        try:
            usual = {"Content-Type": "application/json"} | self.headers
            connection.request(method, path, body, usual | (headers or {}))
            return parsed(connection.getresponse())
        finally:
            connection.close()

    def ok(self, path, body=None):
        """The JSON of a GET, or of a POST if there is a body, which must succeed."""
        reply = self.send("GET" if body is None else "POST", path, body)
        assert reply.status == 200, reply.json
        return reply.json

    def call(self, method, **fields):
        return self.ok(f"/v1/{method}", fields)

    def socket(self):
        host, port = self.address.split(":")
        return socket.create_connection((host, int(port)), timeout=60)


def parsed(response):
    return SimpleNamespace(
        status=response.status, headers=response.headers, json=json.loads(response.read())
    )


def receive(connection):
    """The next response on a socket."""
    response = http.client.HTTPResponse(connection)
    response.begin()
    return parsed(response)


def head(path, *headers, method="POST"):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def as_rows(table):
    """A Table as a list of objects."""
    columns = {column.name: column.numbers or column.text for column in table.columns}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def assert_refused(reply, status, reason, *words):
    assert (reply.status, reply.json["reason"]) == (status, reason), reply.json
    assert [word for word in words if word not in reply.json["error"]] == [], reply.json
