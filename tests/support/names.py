"""A DNS server on loopback, which stands in for a headless Service."""

import socket
import socketserver
import struct
import threading

HEADER_BYTES = 12
TYPE_A = b"\0\1"


class NameServer(socketserver.UDPServer):
    """Answers every name with `addresses`, which a test may change."""

    def __init__(self, *addresses):
        super().__init__(("127.0.0.1", 0), None)
        self.addresses = addresses
        self.questions = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def target(self, port):
        """What a gRPC client dials to ask this server, and no other."""
        return f"dns://127.0.0.1:{self.server_address[1]}/gpserve.test:{port}"

    def finish_request(self, request, client_address):
        query, channel = request
        question = query[HEADER_BYTES : query.index(0, HEADER_BYTES) + 5]
        addresses = self.addresses if question[-4:-2] == TYPE_A else []
        header = query[:2] + struct.pack("!5H", 0x8180, 1, len(addresses), 0, 0)
        # The question's name, by its offset; type A; class IN; no time to live; four bytes.
        record = struct.pack("!3HIH", 0xC000 | HEADER_BYTES, 1, 1, 0, 4)
        answers = b"".join(record + socket.inet_aton(address) for address in addresses)
        channel.sendto(header + question + answers, client_address)
        self.questions += 1
