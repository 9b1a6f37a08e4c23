"""Errors that a user can act on. The command line prints each as one line."""


class MoodwireError(Exception):
    """The message names the thing, the value and the way out."""

    exit_status = 2


class BadRecordError(MoodwireError):
    """One row or record cannot be read. It is set aside and the rest goes on."""


class UnavailableError(MoodwireError):
    """A server cannot take the request now. The same request may succeed later."""

    retry_after_s = 0.0


class ClosedOutputError(MoodwireError):
    """Whatever reads our output has gone, as `head` does."""

    exit_status = 141  # what a shell reports for a broken pipe


class PortError(MoodwireError):
    def __init__(self, host: str, port: int, cause: OSError) -> None:
        super().__init__(
            f"cannot listen on {host}:{port} ({cause.strerror}); "
            "choose another --port, or 0 for a free one"
        )


def cause_of(error: Exception) -> str:
    """For a model's failure. Only torch's errors are quoted, as others might hold a tweet."""
    lines = str(error).strip().splitlines() if isinstance(error, RuntimeError) else []
    return " ".join([type(error).__name__, *lines[-1:]])


def check_format(what: str, found: int, known: int) -> None:
    """Refuse stored data that a later release wrote."""
    if found > known:
        raise MoodwireError(
            f"{what} has format {found}, and this moodwire reads up to format {known}; "
            "upgrade moodwire"
        )
