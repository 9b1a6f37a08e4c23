"""Takes each brand's coverage from the workers to `serve`, and so shows that they are at work."""

import zlib
from collections.abc import Collection, Mapping

import msgspec
from msgspec import Struct

from moodwire.ports import Tallies
from moodwire.records import Coverage

_EVERY_S = 30
OVERDUE_S = 4 * _EVERY_S  # longer than a rebalance takes
# They are kept with the hourly tallies, under a key that is no brand's and hours that never come.
_KEY, _FIRST_HOUR = "\tcoverage", 2**32


class Heartbeat(Struct):
    brand: str
    coverage: Coverage
    time_s: float


class Heartbeats:
    def __init__(self, tallies: Tallies) -> None:
        self._tallies = tallies
        self._sent: dict[str, Heartbeat] = {}

    def send(self, coverages: Mapping[str, Coverage], now_s: float) -> None:
        """Those that have changed, or are due again."""
        for brand, coverage in coverages.items():
            last = self._sent.get(brand)
            if not last or last.coverage != coverage or now_s - last.time_s >= _EVERY_S:
                beat = Heartbeat(brand, coverage, now_s)
                hour = _FIRST_HOUR + zlib.crc32(brand.encode())
                self._tallies.save(_KEY, {hour: msgspec.json.encode(beat)})
                self._sent[brand] = beat

    def latest(self, brands: Collection[str]) -> list[Heartbeat]:
        """Of those brands that have one."""
        saved = self._tallies.load(_KEY, _FIRST_HOUR, 2 * _FIRST_HOUR).values()
        heartbeats = (msgspec.json.decode(value, type=Heartbeat) for value in saved)
        return [beat for beat in heartbeats if beat.brand in brands]
