"""From a source's records to its tweets, with every record accounted for."""

from collections.abc import Iterator

from moodwire.connectors.shapes.dates import Dates
from moodwire.connectors.shapes.fields import Fields, digest, to_tweet
from moodwire.connectors.shapes.recognise import Contents
from moodwire.errors import BadRecordError
from moodwire.ledger import Ledger
from moodwire.records import Tweet


class Tweets:
    def __init__(self, ledger: Ledger, dates: Dates) -> None:
        self._ledger, self._dates = ledger, dates
        # A digest of the tweets so far. The same file, or a longer one, derives the same ids.
        self._origin = b""

    def of(self, contents: Contents, place: str) -> Iterator[tuple[Tweet, Fields]]:
        if not contents:
            self._ledger.counts["not posts"] += 1
        for fields in contents:
            try:
                if isinstance(fields, BadRecordError):
                    raise fields
                tweet = to_tweet(fields, self._dates, self._origin)
            except BadRecordError as error:
                self._ledger.set_aside(place, str(error))
                continue
            self._origin = digest(self._origin, tweet)
            yield tweet, fields
