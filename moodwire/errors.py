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


class MissingExtraError(MoodwireError):
    def __init__(self, what: str, extra: str) -> None:
        super().__init__(
            f'{what} needs the extra "{extra}"; run pip install ".[{extra}]" in the checkout, '
            f'or install again as "moodwire[{extra}] @ URL"'
        )


class DeviceLostError(MoodwireError):
    """The GPU is of no more use to this process, which must end."""


class UnsentError(KeyboardInterrupt):
    """A stop came, and the broker did not confirm all that had been sent."""


def cause_of(error: Exception) -> str:
    """Describe a model's failure. Only an engine's errors are quoted: others may hold a post."""
    kind = type(error)
    if not issubclass(kind, RuntimeError) and not kind.__module__.startswith("onnxruntime"):
        return kind.__name__
    # TorchScript puts a traceback before the cause, and CUDA puts general advice after it.
    cause = str(error).rpartition("\nRuntimeError: ")[2].strip().partition("\n")[0]
    return f"{kind.__name__} {cause}".strip()


def check_format(what: str, found: int, known: int) -> None:
    """Refuse stored data that a later release wrote."""
    if found > known:
        raise MoodwireError(
            f"{what} has format {found}, and this moodwire reads up to format {known}; "
            "upgrade moodwire"
        )
