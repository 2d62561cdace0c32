"""What every fake service stands on: an HTTP server on a free loopback port."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    """Serves from its making until `close`. Handlers find `fake` as `self.server.fake`."""

    request_queue_size = 128

    def __init__(self, handler, fake=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.fake = fake
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def __exit__(self, *error):
        self.close()


class Handler(BaseHTTPRequestHandler):
    def content(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, status, body, headers=None):
        with suppress(ConnectionError):  # the client gave up waiting, or the test killed it
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args):
        pass
