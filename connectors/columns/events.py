"""From a source's records to its events, with every record accounted for."""

from collections.abc import Iterator

from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.fields import Fields, to_event
from moodwire.connectors.columns.ids import DerivedIds
from moodwire.connectors.services.recognise import Contents
from moodwire.errors import BadRecordError
from moodwire.ledger import Ledger
from moodwire.records import Event, Tweet


class Events:
    def __init__(
        self,
        ledger: Ledger,
        dates: Dates,
        is_stream: bool = True,
        former_dates: Dates | None = None,
    ) -> None:
        self._former_dates = former_dates
        self._ledger, self._dates, self._ids = ledger, dates, DerivedIds(is_stream)

    def of(self, contents: Contents, place: str) -> Iterator[tuple[Event, Fields]]:
        if not contents:
            self._ledger.counts["not posts"] += 1
        deleted_id = None  # one record may name both a post and an account
        for fields in contents:
            try:
                if isinstance(fields, BadRecordError):
                    raise fields
                event = to_event(fields, self._dates, self._ids, self._former_dates)
            except BadRecordError as error:
                self._ledger.set_aside(place, str(error))
                continue
            if not isinstance(event, Tweet) and event.id != deleted_id:
                self._ledger.counts["deletions"] += 1
                deleted_id = event.id
            yield event, fields
