"""Errors that a user can act on. The command line prints each as one line."""


class MoodwireError(Exception):
    """The message names the thing, the value and the way out."""


class BadRecordError(MoodwireError):
    """One row or record cannot be read. It is set aside and the rest goes on."""


class UnavailableError(MoodwireError):
    """A server cannot take the request now. The same request may succeed later."""


def check_format(what: str, found: int, known: int) -> None:
    """Refuse stored data that a later release wrote."""
    if found > known:
        raise MoodwireError(
            f"{what} has format {found}, and this moodwire reads up to format {known}; "
            "upgrade moodwire"
        )
