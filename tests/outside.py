"""Loopback stand-ins for outside services."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler


class Loopback(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def body(self):
        return self.rfile.read(int(self.headers.get("content-length", 0)))

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"content_type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Receiver(Loopback):
    """Answers with `statuses` in turn, then with 200, and keeps what it accepted."""

    def __init__(self, *statuses, answer=b"{}"):
        super().__init__(_Receiving)
        self.statuses, self.answer, self.requests = list(statuses), answer, []
        self.times_s = []

    @property
    def bodies(self):
        return [json.loads(body) for _, _, body in self.requests]


class _Receiving(Handler):
    def do_POST(self):
        body = self.body()
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200:
            self.server.requests.append((self.path, self.headers, body))
            self.server.times_s.append(time.monotonic())
        self.reply(status, self.server.answer, **{"retry_after": "30"} if status == 429 else {})


class Endless(Loopback):
    """Answers with `start`, and then with `more` again and again, until the caller hangs up."""

    def __init__(self, start, more=b"x", pause_s=0.02):
        super().__init__(_Endless)
        self.start, self.more, self.pause_s = start, more, pause_s
        self.called, self.hung_up = threading.Event(), threading.Event()


class _Endless(StreamRequestHandler):
    def handle(self):
        self.server.called.set()
        with suppress(OSError):
            self.wfile.write(self.server.start)
            while self.server.fileno() >= 0:
                self.wfile.write(self.server.more)
                time.sleep(self.server.pause_s)
        self.server.hung_up.set()
