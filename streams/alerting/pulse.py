"""Whether tweets have stopped coming, by the wall clock."""

from msgspec import Struct, field

from moodwire.periods import HOUR_S

_SHORTEST_SILENCE_S = 1800
_SILENCE_POSTS = 12  # chance leaves out so many a few times in a million
_PAUSE_S, _PAUSES_KEPT = 300, 12


class Pulse(Struct):
    """A feed that comes in batches, or rests at night, is given the time that it usually takes."""

    last_s: float | None = None
    pauses_s: list[float] = field(default_factory=list)
    per_hour: float | None = None  # at the quietest time of day, where that is known

    def beat(self, now_s: float, started_s: float) -> None:
        if self.last_s is not None and (pause_s := self.quiet_s(now_s, started_s)) > _PAUSE_S:
            self.pauses_s = [*self.pauses_s, pause_s][-_PAUSES_KEPT:]
        self.last_s = now_s

    def quiet_s(self, now_s: float, started_s: float) -> float:
        """Time that we spent stopped is not silence."""
        return now_s - max(self.last_s or 0, started_s)

    def has_stopped(self, now_s: float, started_s: float) -> bool:
        """The longest pause is left out, since it may have been an outage."""
        usual_s = max(sorted(self.pauses_s)[:-1], default=0)
        by_rate_s = HOUR_S * _SILENCE_POSTS / self.per_hour if self.per_hour else 0
        return self.quiet_s(now_s, started_s) > max(_SHORTEST_SILENCE_S, 2 * usual_s, by_rate_s)
