"""The state of a brand's tests, which is kept with each hour's tally."""

import msgspec
from msgspec import Struct, field

from moodwire.streams.detection.course import Course
from moodwire.streams.detection.evidence import HYPOTHESES


class Scan(Struct, array_like=True):
    """The state between two steps. It is saved after each hour, so a test can start from there."""

    last_s: int | None = None
    evidence: list[float] = field(default_factory=lambda: [0.0] * len(HYPOTHESES))
    since_s: list[int] = field(default_factory=lambda: [0] * len(HYPOTHESES))
    held_back: float = 0.0  # The posts that would have been usual during the last pause.
    paused_until_s: int = 0
    course: Course | None = None
    past: list[tuple[int, int]] = field(default_factory=list)  # Earlier shifts' spans.
    ended_s: int = -(2**40)  # When the last shift ended.
    first_hour: int = -(2**40)  # The baseline begins here. A lasting shift moves it.

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, value: bytes) -> "Scan":
        return _scan.decode(value) if value else cls()


_scan = msgspec.msgpack.Decoder(Scan)
