"""A loopback front for the real search server, which speaks Elasticsearch's headers.

It takes the `compatible-with` media types, and answers with `X-Elastic-Product`, so that the
`elasticsearch` client can be tested where only OpenSearch can be had. It can also demand a
login, speak TLS, and fail on request.
"""

import json
import re
import urllib.error
import urllib.request

from tests.outside import Handler, Loopback

_COMPATIBLE = re.compile(r"application/vnd\.elasticsearch\+([\w-]+);\s*compatible-with=\d+")


class StandIn(Loopback):
    def __init__(self, target, tls=None):
        super().__init__(_Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http", "https")
        self.target = target
        self.product = "Elasticsearch"  # None makes it a plain front for OpenSearch
        self.authorization = None
        self.fail_bulk_with = None  # a status for each whole bulk request
        self.most_bytes = 100 * 2**20
        self.clients = set()


class _Handler(Handler):
    def answer(self):
        front = self.server
        body = self.body()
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
        product = self.server.product
        super().reply(status, body, **{"X_Elastic_Product": product} if product else {})
