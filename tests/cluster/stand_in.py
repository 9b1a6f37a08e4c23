"""A loopback front for the real search server, which speaks Elasticsearch's headers.

It takes the `compatible-with` media types, and answers with `X-Elastic-Product`, so that the
`elasticsearch` client can be tested where only OpenSearch can be had. Like Elastic Cloud
Serverless, it refuses index settings and the endpoints that Elastic's API specification does not
mark as public there, shows no settings of an index, and throttles forced refreshes. Like any
Elasticsearch, it refuses an `ids` query of over 10,000 ids. It can also demand a login, speak TLS,
and fail on request.
"""

import json
import math
import re
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

from tests.outside import Handler, Loopback

_COMPATIBLE = re.compile(r"application/vnd\.elasticsearch\+([\w-]+);\s*compatible-with=\d+")
# The ones that moodwire uses, of those that Serverless has.
_SERVERLESS = re.compile(
    r"/(_bulk|_mget|_index_template/[^/]+|[^/_][^/]*(/(_settings|_mapping|_refresh|_search|_count"
    r"|_doc/.+))?)?"
)
_MOST_IDS = 10_000
_REFRESH_EVERY_S = 1.5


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
        self.refused_ids, self.refusal = set(), "document_parsing_exception"  # each gets 400
        self.busy_items = None  # a Random, which gives a third of the documents 429
        self.most_bytes = 100 * 2**20
        self.before = lambda path, body: None  # called with each request, and may hold it up
        self.clients = set()
        self.refreshes, self.spare_refreshes = 0, math.inf  # those forced, and those not throttled
        self._throttle = threading.Lock()

    def count_refresh(self):
        """Beyond the spare ones, Serverless lets ten through in 15 seconds, and the rest wait."""
        with self._throttle:
            self.refreshes += 1
            if self.refreshes > self.spare_refreshes:
                time.sleep(_REFRESH_EVERY_S)

    @contextmanager
    def failing(self, status):
        self.fail_bulk_with = status
        yield
        self.fail_bulk_with = None

    def handle_error(self, *_):
        """A worker was killed in mid-request, or the server is away. The connection drops."""

    def sift(self, body):
        """A bulk write without the documents that fail, and their outcomes by place."""
        lines, passing, failed, busy = body.splitlines(True), [], {}, self.busy_items
        for n, (action, document) in enumerate(zip(lines[::2], lines[1::2], strict=True)):
            ((verb, place),) = json.loads(action).items()
            if place["_id"] in self.refused_ids:
                failed[n] = {verb: _failure(400, self.refusal, document)}
            elif busy and busy.random() < 1 / 3:
                failed[n] = {verb: _failure(429, "es_rejected_execution_exception", document)}
            else:
                passing += action, document
        return b"".join(passing), failed


def _failure(status, kind, document):
    return {"status": status, "error": {"type": kind, "reason": document.decode()}}


def _most_ids(query):
    if isinstance(query, list):
        return max(map(_most_ids, query), default=0)
    if not isinstance(query, dict):
        return 0
    return len(query["ids"]["values"]) if "ids" in query else _most_ids(list(query.values()))


class _Handler(Handler):
    def answer(self):
        front = self.server
        body, failed = self.body(), {}
        front.before(self.path, body)
        if front.authorization not in (None, self.headers.get("authorization")):
            return self.fail(401, "security_exception")
        if not _SERVERLESS.fullmatch(self.path.partition("?")[0]):
            return self.fail(410, "api_not_available_exception")
        if self.command == "PUT" and re.search(rb'"settings"\s*:', body):
            return self.fail(400, "illegal_argument_exception")
        if (
            b'{"ids":' in body
            and "/_search" in self.path
            and _most_ids(json.loads(body)) > _MOST_IDS
        ):
            return self.fail(400, "search_phase_execution_exception")
        if re.search(r"/_refresh|refresh=true", self.path):
            front.count_refresh()
        if self.path.startswith("/_bulk"):
            front.clients.add(self.headers["user-agent"].split("/")[0])
            if front.fail_bulk_with:
                return self.fail(front.fail_bulk_with, "es_rejected_execution_exception")
            if len(body) > front.most_bytes:
                return self.reply(413, b"")
            if (front.refused_ids or front.busy_items) and b'"context":' in body:
                body, failed = front.sift(body)
        status, answer = self.pass_on(body) if body or not failed else (200, b'{"items": []}')
        if self.path.endswith("/_settings") and status == 200:
            answer = b"{}"
        if failed and status == 200:
            items = json.loads(answer)["items"]
            for n, failure in failed.items():
                items.insert(n, failure)
            answer = json.dumps({"errors": True, "items": items}).encode()
        return self.reply(status, answer)

    def pass_on(self, body):
        headers = {
            name: _COMPATIBLE.sub(r"application/\1", self.headers[name])
            for name in ("accept", "content-type")
            if name in self.headers
        }
        request = urllib.request.Request(
            self.server.target + self.path, body or None, headers, method=self.command
        )
        try:
            with urllib.request.urlopen(request) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    do_GET = do_PUT = do_POST = do_DELETE = answer

    def fail(self, status, kind):
        error = {"type": kind, "reason": kind}
        self.reply(status, json.dumps({"error": {"root_cause": [error], **error}}).encode())

    def reply(self, status, body):
        product = self.server.product
        super().reply(status, body, **{"X_Elastic_Product": product} if product else {})
