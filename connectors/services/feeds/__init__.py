"""RSS and Atom feeds: their entry in the registry of sources."""

from moodwire.connectors.services.feeds.address import name_of
from moodwire.ports import Emit, Service, SourceContext
from moodwire.text.links import SCHEMES


def _listen(context: SourceContext, emit: Emit) -> None:
    from moodwire.connectors.services.feeds.polling import FeedPoller  # aiohttp is slow to import

    FeedPoller.run(context, emit)


SERVICE = Service(
    "feed", _listen, schemes=SCHEMES, name_of=name_of, id_prefix="feed:", is_selective=False
)
