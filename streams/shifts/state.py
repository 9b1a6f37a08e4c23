"""All that is saved for a brand's alerts. It holds no text."""

import math
from typing import Literal

import msgspec
from msgspec import Struct, field

from moodwire.errors import check_format
from moodwire.records import Shift
from moodwire.streams.shifts.detector import Detector

FORMAT = 2


class Basis(Struct, frozen=True):
    """What decides a brand's mentions, and so its baseline."""

    query: str | None = None  # None while it is not watched
    muted: frozenset[str] = frozenset()
    rules: frozenset[str] = frozenset()  # see `Brands.rules_of`
    is_former: bool = False  # the query is spelt as the upgrade from release 0.1 guessed it


class Rematch(Struct):
    """How far past tweets have been matched again, and what they have taught a new detector."""

    detector: Detector
    cursor_s: float  # all before it is done
    until_s: float  # later tweets came after the change
    announced: list[tuple[str, float, float]]  # kind, start and end of each shift that must stay
    is_whole: bool  # it began with the oldest tweet, so it finds the past shifts
    replaces: bool  # the brand's detector waits for this one

    def overlaps(self, shift: Shift) -> bool:
        """Whether it is one of those that were announced."""
        start_s = shift.started_at.timestamp()
        end_s = shift.ended_at.timestamp() if shift.ended_at else math.inf
        return any(k == shift.kind and s <= end_s and start_s <= e for k, s, e in self.announced)


class BrandState(Struct):
    detector: Detector
    unstored: list[Shift] = field(default_factory=list)
    unsent: list[tuple[Literal["detected", "ended"], str]] = field(default_factory=list)
    heard_to: int = -1  # the last record that `hear_once` has had
    basis: Basis | None = None  # format 1 did not know it
    rematch: Rematch | None = None

    @property
    def is_paused(self) -> bool:
        """New mentions are not held against a baseline that was learnt from other ones."""
        return bool(self.rematch and self.rematch.replaces)

    def encode(self) -> bytes:
        return bytes([FORMAT]) + msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, value: bytes) -> "BrandState":
        check_format("a saved detector", value[0], FORMAT)
        return msgspec.msgpack.decode(value[1:], type=cls)


class States(dict[str, BrandState]):
    """By brand. Whoever changes one says so with `touch`, and the runner saves it."""

    def __init__(self) -> None:
        self._touched: set[str] = set()

    def touch(self, brand: str) -> BrandState:
        if brand not in self:
            self[brand] = BrandState(Detector.of(brand), basis=Basis())
        self._touched.add(brand)
        return self[brand]

    def take_changes(self) -> dict[str, BrandState]:
        touched, self._touched = self._touched, set()
        return {brand: self[brand] for brand in touched if brand in self}
