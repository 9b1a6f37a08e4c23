"""Which of a receiver's refusals are worth another try."""

from moodwire.errors import MoodwireError, UnavailableError

_NEVER_ACCEPTED = {400, 413, 422}  # the fault is in this notice, so it must not hold up the next
_LONGEST_WAIT_S = 3600


def refusal(message: str, status: int, retry_after: str = "") -> MoodwireError:
    """The error for an HTTP status that is not a success."""
    if status in _NEVER_ACCEPTED:
        return MoodwireError(message)
    error = UnavailableError(message)
    error.retry_after_s = min(int(retry_after), _LONGEST_WAIT_S) if retry_after.isdecimal() else 0
    return error
