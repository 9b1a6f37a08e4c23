"""Mastodon: its entry in the registry of sources."""

from moodwire.ports import Emit, Service, SourceContext

PREFIX = "mastodon:"  # of every id, since X's ids are numbers of the same length as Mastodon's
HISTORY = "mastodon history"


def _listen(context: SourceContext, emit: Emit) -> None:
    from moodwire.connectors.services.mastodon.stream import listen  # aiohttp is slow to import

    listen(context, emit)


SERVICE = Service("mastodon", _listen, history_as=HISTORY, firehose_ids=(PREFIX,))
