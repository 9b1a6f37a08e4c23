"""Page's CUSUM test: evidence adds up, and the sum starts again whenever it falls to nothing."""

from msgspec import Struct

from moodwire.streams.shifts.evidence import Step


class Stretch(Struct, array_like=True):
    """What was seen since some time."""

    since_s: float
    evidence: float = 0.0
    size: float = 0.0
    observed: float = 0.0
    usual: float = 0.0

    def add(self, step: Step, evidence: float, most: float) -> None:
        """With `most`, one spike cannot hold the sum up for long after it has passed."""
        self.evidence = min(self.evidence + evidence, most)
        self.size += step.size
        self.observed += step.observed
        self.usual += step.usual


def extend(
    stretch: Stretch | None, start_s: float, step: Step, evidence: float, most: float
) -> Stretch | None:
    """The stretch over which the sum has stayed above nothing, if it has."""
    if (stretch.evidence if stretch else 0) + evidence <= 0:
        return None
    stretch = stretch or Stretch(start_s)
    stretch.add(step, evidence, most)
    return stretch
