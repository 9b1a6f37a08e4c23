"""Runs several sources side by side, as one."""

import threading
from collections.abc import Mapping

from moodwire.errors import MoodwireError
from moodwire.ledger import Ledger
from moodwire.ports import Emit, Source
from moodwire.records import Bookmark, Event


def together(sources: Mapping[str, Source], ledger: Ledger, emit: Emit) -> None:
    """Run the sources until all have ended. One that fails does not stop the others."""
    turn = threading.Lock()

    def emit_in_turn(event: Event | Bookmark) -> None:
        with turn:
            emit(event)

    def run(name: str) -> None:
        try:
            sources[name](emit_in_turn)
        except Exception as error:
            ledger.of(name).fail(stopped(name, error))

    threads = [threading.Thread(target=run, args=[n], name=n, daemon=True) for n in sources]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def stopped(name: str, error: Exception) -> str:
    """Says why a source stopped. An unforeseen error is only named, as it may quote a tweet."""
    cause = str(error) if isinstance(error, MoodwireError | OSError) else type(error).__name__
    return f"{name}: stopped: {cause.removeprefix(f'{name}: ')}"
