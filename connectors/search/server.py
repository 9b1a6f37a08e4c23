"""Requests to the search server, with its ways of failing sorted out."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from moodwire.connectors.search.clients import address, connect
from moodwire.errors import UnavailableError
from moodwire.settings import Settings

MOST_HITS = 10_000
_DUPLICATE = 409
# Only these blame the document. Other 400s, such as a closed index or too many shards, will pass.
_DOCUMENT_FAULTS = {
    "document_parsing_exception",
    "mapper_parsing_exception",
    "strict_dynamic_mapping_exception",
    "illegal_argument_exception",
}

Operation = Sequence[object]  # an action, and its document if it has one


class Server:
    def __init__(self, settings: Settings) -> None:
        self.address = address(settings)
        self._request = connect(settings)

    def call(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        """The reply, or None if a GET finds nothing."""
        status, reply = self._request(method, path, body)
        return None if (method, status) == ("GET", 404) else self._checked(status, reply)

    def bulk(self, operations: Sequence[Operation], refresh: bool = False) -> Mapping[str, str]:
        """Done on return, but for the ids returned with the reason that they never can be."""
        if not operations:
            return {}
        body = msgspec.json.Encoder().encode_lines([line for op in operations for line in op])
        status, reply = self._request("POST", "/_bulk" + "?refresh=true" * refresh, body)
        if status == 413 and len(operations) > 1:
            half = len(operations) // 2
            return {
                **self.bulk(operations[:half], refresh),
                **self.bulk(operations[half:], refresh),
            }
        refused = {}
        for item in self._checked(status, reply)["items"]:
            (outcome,) = item.values()
            if "error" in outcome and outcome["status"] != _DUPLICATE:
                if outcome["error"]["type"] not in _DOCUMENT_FAULTS:
                    raise self._unavailable(outcome["status"], outcome)
                refused[outcome["_id"]] = "{type}: {reason}".format_map(outcome["error"])
        return refused

    def search(
        self, indices: str, query: dict[str, Any], *, refresh: bool, **more: Any
    ) -> list[Any]:
        """The hits. With `refresh`, they include all that has been written."""
        if refresh:
            self.call("POST", f"/{indices}/_refresh?ignore_unavailable=true")
        path = f"/{indices}/_search?ignore_unavailable=true&allow_partial_search_results=false"
        body = {"query": query, "size": MOST_HITS, "track_total_hits": False} | more
        return list(self.call("POST", path, body)["hits"]["hits"])

    def _checked(self, status: int, reply: Any) -> Any:
        if status >= 300 or not isinstance(reply, dict):
            raise self._unavailable(status, reply)
        return reply

    def _unavailable(self, status: int, reply: Any) -> UnavailableError:
        """Names the error's type alone, since its reason may quote a tweet."""
        error = reply.get("error") if isinstance(reply, dict) else None
        kind = f" {error.get('type')}" if isinstance(error, dict) else ""
        advice = "; check the elasticsearch password or API key" if status in (401, 403) else ""
        return UnavailableError(
            f"the search server at {self.address} answered {status}{kind}{advice}"
        )
