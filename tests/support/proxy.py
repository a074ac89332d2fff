"""A loopback relay in front of a test server, which can be cut off, made slow or made to deny a key."""

import socket
import threading
import time
from contextlib import suppress

from tests.support.servers import free_port

REFUSAL = b"<Error><Code>AccessDenied</Code></Error>"
DENIAL = b"HTTP/1.1 403 Forbidden\r\nContent-Length: %d\r\n\r\n%s" % (len(REFUSAL), REFUSAL)


class Relay:
    def __init__(self, target_port, delay=0.0, denying=None):
        """`delay` is added once to each request. One whose first line holds `denying` gets S3's refusal."""
        self.denying = denying
        self.target, self.delay, self.port = target_port, delay, free_port()
        self.url, self.sockets = f"http://127.0.0.1:{self.port}", []

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port), backlog=256)
        self.sockets = [listener]
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def stop(self):
        for one in self.sockets:
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", self.target))
                for source, sink, delay in ((client, server, self.delay), (server, client, 0)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self.sockets.append(source)
                    threading.Thread(target=self._pump, args=(source, sink, delay), daemon=True).start()

    def _pump(self, source, sink, delay):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                if self.denying and data.startswith(b"GET ") and self.denying in data.partition(b"\r")[0]:
                    source.sendall(DENIAL)
                    continue
                if delay and data.startswith((b"GET ", b"HEAD ", b"PUT ")):
                    time.sleep(delay)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
