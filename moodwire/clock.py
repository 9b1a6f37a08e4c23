"""The time, read so that a system clock which is wrong for a moment does no harm."""

import sys
import time
from collections.abc import Callable

_SMALL_STEP_S = 60  # A step of this size harms nothing, so it is followed at once.
_BELIEVED_AFTER_S = 600


def _uptime_s() -> float:
    """It goes on while a laptop sleeps, which `time.monotonic` does only on Windows."""
    if sys.platform == "win32":
        return time.monotonic()
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Clock:
    """Any thread may read it. The wall clock is believed as it stands when the process starts."""

    def __init__(
        self, wall: Callable[[], float] = time.time, monotonic: Callable[[], float] = _uptime_s
    ) -> None:
        self.wall, self.monotonic = wall, monotonic
        # Each offset is the wall clock's lead over the monotonic one.
        self._first_offset_s = self._believed_offset_s = wall() - monotonic()
        self._jump = self._first_offset_s, 0.0  # the latest offset, and when it was first seen

    def timer_s(self) -> float:
        """A time for measuring waits, which never jumps.

        It starts at the Unix time, so that a saved reading means something to the next process.
        """
        return self.monotonic() + self._first_offset_s

    def now_s(self) -> float:
        """The Unix time. It follows a jump of the wall clock once that has lasted ten minutes."""
        wall_s, monotonic_s = self.wall(), self.monotonic()
        offset_s = wall_s - monotonic_s
        if abs(offset_s - self._jump[0]) > _SMALL_STEP_S:
            self._jump = offset_s, monotonic_s
        is_jump = abs(offset_s - self._believed_offset_s) > _SMALL_STEP_S
        if is_jump and monotonic_s - self._jump[1] < _BELIEVED_AFTER_S:
            return monotonic_s + self._believed_offset_s
        self._believed_offset_s = offset_s
        return wall_s

    def latest_s(self) -> float:
        """The latest that it may be. A post's own time is trusted up to this.

        A jump ahead may be right, as it is when a paused virtual machine goes on.
        """
        return max(self.now_s(), self.wall())


CLOCK = Clock()
