"""The cluster's store: bulk writes to Elasticsearch or OpenSearch."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from moodwire.connectors.index_template import FORMAT, index_of, index_template
from moodwire.connectors.search_clients import address, connect
from moodwire.errors import MoodwireError, UnavailableError, check_format
from moodwire.records import Result
from moodwire.settings import Settings

_DUPLICATE = 409
# Only these blame the document. Other 400s, such as a closed index or too many shards, will pass.
_DOCUMENT_FAULTS = {
    "document_parsing_exception",
    "mapper_parsing_exception",
    "strict_dynamic_mapping_exception",
    "illegal_argument_exception",
}


class SearchIndex:
    def __init__(self, settings: Settings) -> None:
        self._prefix, self._address = settings.prefix, address(settings)
        self._template = f"/_index_template/{settings.prefix}-tweets"
        self._request = connect(settings)

    def set_up(self) -> None:
        self._has_template()
        self._reply(*self._request("PUT", self._template, index_template(self._prefix)))

    def check(self) -> None:
        if not self._has_template():
            raise MoodwireError(
                f"{self._address} has no index template for {self._prefix}; "
                "run `moodwire setup` first"
            )

    def write(self, results: Sequence[Result]) -> Mapping[str, str]:
        lines: list[object] = []
        for result in results:
            action = {"create": {"_index": index_of(self._prefix, result), "_id": result.id}}
            lines += action, result
        status, reply = self._request("POST", "/_bulk", msgspec.json.Encoder().encode_lines(lines))
        if status == 413 and len(results) > 1:
            half = len(results) // 2
            return {**self.write(results[:half]), **self.write(results[half:])}
        refused = {}
        for result, item in zip(results, self._reply(status, reply)["items"], strict=True):
            outcome = item["create"]
            if outcome["status"] < 300 or outcome["status"] == _DUPLICATE:
                continue
            if outcome["error"]["type"] not in _DOCUMENT_FAULTS:
                raise self._unavailable(outcome["status"], outcome)
            refused[result.id] = "{type}: {reason}".format_map(outcome["error"])
        return refused

    def _has_template(self) -> bool:
        status, reply = self._request("GET", self._template, None)
        if status == 404:
            return False
        (found,) = self._reply(status, reply)["index_templates"]
        check_format("the index template", found["index_template"].get("version", 0), FORMAT)
        return True

    def _reply(self, status: int, reply: Any) -> Any:
        if status >= 300 or not isinstance(reply, dict):
            raise self._unavailable(status, reply)
        return reply

    def _unavailable(self, status: int, reply: Any) -> UnavailableError:
        """Names the error's type alone, since its reason may quote a tweet."""
        error = reply.get("error") if isinstance(reply, dict) else None
        kind = f" {error.get('type')}" if isinstance(error, dict) else ""
        advice = "; check the elasticsearch password or API key" if status in (401, 403) else ""
        return UnavailableError(
            f"the search server at {self._address} answered {status}{kind}{advice}"
        )
