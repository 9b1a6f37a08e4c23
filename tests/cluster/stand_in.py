"""A loopback front for the real search server, which speaks Elasticsearch's headers.

It takes the `compatible-with` media types, and answers with `X-Elastic-Product`, so that the
`elasticsearch` client can be tested where only OpenSearch can be had. It can also demand a
login, speak TLS, and fail on request.
"""

import json
import re
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_COMPATIBLE = re.compile(r"application/vnd\.elasticsearch\+([\w-]+);\s*compatible-with=\d+")


class StandIn(ThreadingHTTPServer):
    def __init__(self, target, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.target = target
        self.product = "Elasticsearch"  # None makes it a plain front for OpenSearch
        self.authorization = None
        self.fail_bulk_with = None  # a status for each whole bulk request
        self.most_bytes = 100 * 2**20
        self.clients = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        front = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if front.authorization not in (None, self.headers.get("authorization")):
            return self.fail(401, "security_exception")
        if self.path.startswith("/_bulk"):
            front.clients.add(self.headers["user-agent"].split("/")[0])
            if front.fail_bulk_with:
                return self.fail(front.fail_bulk_with, "es_rejected_execution_exception")
            if len(body) > front.most_bytes:
                return self.reply(413, b"")
        headers = {
            name: _COMPATIBLE.sub(r"application/\1", self.headers[name])
            for name in ("accept", "content-type")
            if name in self.headers
        }
        request = urllib.request.Request(
            front.target + self.path, body or None, headers, method=self.command
        )
        try:
            with urllib.request.urlopen(request) as reply:
                return self.reply(reply.status, reply.read())
        except urllib.error.HTTPError as error:
            return self.reply(error.code, error.read())

    do_GET = do_PUT = do_POST = do_DELETE = answer

    def fail(self, status, kind):
        error = {"type": kind, "reason": kind}
        self.reply(status, json.dumps({"error": {"root_cause": [error], **error}}).encode())

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        if self.server.product:
            self.send_header("X-Elastic-Product", self.server.product)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
