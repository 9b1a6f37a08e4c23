"""What the detectors keep in the search server. `Tallies` in ports.py has the promises."""

import base64
from collections.abc import Mapping

from moodwire.connectors.stores.search.clauses import all_of, equal
from moodwire.connectors.stores.search.server import Operation, Server
from moodwire.connectors.stores.search.templates import pattern


class SearchTallies:
    def __init__(self, server: Server, prefix: str) -> None:
        self._server, self._index = server, pattern(prefix, "hours")

    def load(self, brand: str, first: int, end: int) -> Mapping[int, bytes]:
        query = all_of(equal("key", brand), {"range": {"hour": {"gte": first, "lt": end}}})
        pages = self._server.pages(self._index, query, ["hour"])
        sources = (hit["_source"] for hits in pages for hit in hits)
        return {source["hour"]: base64.b64decode(source["value"]) for source in sources}

    def save(self, brand: str, hours: Mapping[int, bytes | None]) -> None:
        self._server.bulk(
            [
                self._write("index", brand, hour, value)
                if value
                else ({"delete": self._place(brand, hour)},)
                for hour, value in hours.items()
            ]
        )

    def claim(self, key: str, hour: int, owner: str) -> bool:
        self._server.bulk([self._write("create", key, hour, owner.encode())])
        (first,) = self._server.documents([self._place(key, hour)])
        return base64.b64decode(first["_source"]["value"]) == owner.encode()

    def prune(self, before: int) -> None:
        self._server.delete(self._index, {"range": {"hour": {"lt": before}}})

    def _write(self, action: str, key: str, hour: int, value: bytes) -> Operation:
        return {action: self._place(key, hour)}, {"key": key, "hour": hour, "value": value}

    def _place(self, key: str, hour: int) -> dict[str, str]:
        return {"_index": self._index, "_id": f"{hour} {key}"}
