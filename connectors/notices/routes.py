"""The places that the settings name, and which notices each wants."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from pydantic import HttpUrl

from moodwire.connectors.notices.wording import Links, links_of
from moodwire.errors import MoodwireError
from moodwire.ports import Route
from moodwire.records import Notice
from moodwire.settings import SLACK_HOSTS, RouteKind, Settings, WebhookFormat

_Deliver = Callable[[Notice, Links], None]


@dataclass(frozen=True, repr=False)
class _Route:
    name: str
    deliver: _Deliver
    public_url: str | None
    kinds: Collection[str] | None  # Here and below, None stands for all.
    brands: Collection[str] | None  # These and the rules are case-folded.
    rules: Collection[str] | None

    def wants(self, kind: RouteKind, brand: str | None) -> bool:
        its_brand = brand is None or self.brands is None or brand.casefold() in self.brands
        return its_brand and (self.kinds is None or kind in self.kinds)

    def send(self, notice: Notice) -> None:
        self.deliver(notice, links_of(notice, self.public_url))


def open_routes(settings: Settings) -> list[Route]:
    """Checks each address, and connects to none."""
    routes: list[Route] = []
    for name, route in settings.routes.items():
        try:
            deliver = _open(route.url.get_secret_value().strip(), route.format)
        except MoodwireError as error:
            raise MoodwireError(f"route {name}: {error} (see docs/alerts.md)") from None
        brands = {brand.casefold() for brand in route.brands} if route.brands else None
        # A route that is set up for a report, or for rules alone, gets no shifts unless it asks.
        is_special = route.report or (route.rules and not brands)
        kinds = route.kinds or (() if is_special else None)
        named = {rule.strip().casefold() for rule in route.rules or ()}
        rules = None if not named and (kinds is None or "rule" in kinds) else named
        routes.append(_Route(name, deliver, settings.public_address, kinds, brands, rules))
    return routes


def _open(written: str, format: WebhookFormat | None) -> _Deliver:
    url = None
    if written.lower().startswith(("http:", "https:")):
        try:
            url = HttpUrl(written)
        except ValueError:
            raise MoodwireError("its url is not a valid http or https address") from None
        if format or url.scheme == "http" or url.host in SLACK_HOSTS:
            return _webhook(url, format)
    elif format:
        raise MoodwireError("format goes only with an http or https url")
    from moodwire.connectors.notices import services  # Apprise is slow to load.

    if url and not services.knows(written):
        return _webhook(url, None)
    return services.AppriseSender(written)


def _webhook(url: HttpUrl, format: WebhookFormat | None) -> _Deliver:
    from moodwire.connectors.notices.webhook import Webhook

    if url.host in SLACK_HOSTS and format != "json":
        is_workflow = (url.path or "").startswith(("/triggers/", "/workflows/"))
        format = "slack-workflow" if is_workflow else format or "slack"
    return Webhook(url, format or "json")
