"""The life of one kind of shift for one brand: rising evidence, one alert, and one ending."""

import hashlib
from datetime import UTC, datetime

from msgspec import Struct, structs

from moodwire.records import Ending, Kind, Sensitivity, Shift
from moodwire.streams.shifts.cusum import Stretch, extend
from moodwire.streams.shifts.evidence import TUNINGS, Step
from moodwire.streams.shifts.votes import HOUR_S

LASTING_S = 24 * HOUR_S  # a shift that outlasts this is the new normal
_LONGEST_DOUBT_S = 6 * HOUR_S  # which is then given to a recovery that is under test
_SHORTEST_CALM_S = 900
_SHORTEST_SURGE_S = 180
_FEWEST = 20  # votes with the label, or posts


class Incident(Struct):
    brand: str
    kind: Kind
    rise: Stretch | None = None  # once there is a shift, it covers all of it
    calm: Stretch | None = None
    fresh_evidence: float = 0.0
    heard_s: float = 0.0
    shift: Shift | None = None

    def step(
        self, start_s: float, end_s: float, step: Step, fresh: bool, sensitivity: Sensitivity
    ) -> Shift | None:
        """The shift, if this step opened it, made it live, or ended it."""
        threshold = TUNINGS[sensitivity].threshold
        most, self.heard_s = 2 * threshold, end_s
        if fresh or step.rise < 0:
            self.fresh_evidence = min(max(0.0, self.fresh_evidence + step.rise), most)
        live = self.fresh_evidence >= threshold / 2

        if not (self.shift and self.rise):
            self.rise = rise = extend(self.rise, start_s, step, step.rise, most)
            if not rise or rise.evidence < threshold or rise.observed < _FEWEST:
                return None
            if self.kind == "volume" and end_s - rise.since_s < _SHORTEST_SURGE_S:
                return None
            name = f"{self.brand} {self.kind} {sensitivity} {rise.since_s:.0f}"
            self.shift = Shift(
                id=hashlib.sha256(name.encode()).hexdigest()[:16],
                brand=self.brand,
                kind=self.kind,
                sensitivity=sensitivity,
                started_at=_time(rise.since_s),
                detected_at=_time(end_s),
                live=live,
                baseline=round(rise.usual / rise.size, 3),
                current=round(rise.observed / rise.size, 3),
            )
            return self.shift

        self.rise.add(step, 0, most)
        self.calm = calm = extend(self.calm, start_s, step, step.calm, most)
        if calm and calm.evidence >= threshold and end_s - calm.since_s >= _SHORTEST_CALM_S:
            return self.end("recovered")
        lasted = end_s - self.shift.detected_at.timestamp() > LASTING_S
        if lasted and (not calm or end_s - calm.since_s > _LONGEST_DOUBT_S):
            return self.end(
                "recovered" if calm and calm.evidence > threshold / 2 else "new baseline"
            )
        if live and not self.shift.live:
            self.shift = structs.replace(self.shift, live=True)
            return self.shift
        return None

    def end(self, ending: Ending) -> Shift | None:
        shift, rise, calm = self.shift, self.rise, self.calm
        self.shift, self.rise, self.calm, self.fresh_evidence = None, None, None, 0.0
        if not (shift and rise):
            return None
        calm = calm or Stretch(self.heard_s)
        size = rise.size - calm.size
        return structs.replace(
            shift,
            ended_at=_time(calm.since_s),
            ending=ending,
            baseline=round((rise.usual - calm.usual) / size, 3),
            current=round((rise.observed - calm.observed) / size, 3),
        )


def _time(time_s: float) -> datetime:
    return datetime.fromtimestamp(time_s, UTC)
