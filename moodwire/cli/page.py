"""Wires the page to a store, the model and the catalogue, for watch, demo and serve."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from moodwire.cli import options
from moodwire.cli.brands import preview_of
from moodwire.cli.console import tell
from moodwire.cli.stores import Stores
from moodwire.connectors.files.writers import write_file
from moodwire.dashboards.figures import Figures
from moodwire.dashboards.page.api import Api, Downloads
from moodwire.dashboards.page.checks import Checks
from moodwire.dashboards.page.editor import Editor
from moodwire.dashboards.page.guard import AccessTokens
from moodwire.dashboards.page.server import serve
from moodwire.ledger import Activity
from moodwire.ports import Explain, Selection
from moodwire.records import ChangeKind, Coverage, InContext, Result, Snapshot, TopicSummary
from moodwire.streams.alerting.explanation import stood_out
from moodwire.streams.brands.mentions import Brands, CurrentBrands
from moodwire.streams.brands.preview import Findings, matches_of
from moodwire.streams.health import Health
from moodwire.streams.themes.summary import summarise

if TYPE_CHECKING:
    from moodwire.settings import Settings

_MOST_PREVIEWED = 20_000


def serve_page(
    settings: "Settings",
    stores: Stores,
    sources: Callable[[], Sequence[Activity]],
    coverage: Callable[[], Mapping[str, Coverage]],
    health: Health | None = None,
) -> str:
    """From a thread of its own. Returns the page's address."""
    queries, catalogue = stores.queries, stores.catalogue
    brands = CurrentBrands(catalogue).refresh
    figures = Figures(queries, lambda: list(brands().queries))

    def topics(period: Selection, before: Selection | None, edges: Sequence[int]) -> TopicSummary:
        return summarise(queries, brands(), period, before, edges)

    explain = _explainer(settings, brands)
    parts = (
        Api(figures, sources, coverage, topics, stood_out, explain, stores.usage),
        Checks(queries, stores.corrections, catalogue.read),
        Downloads(figures, topics, write_file, settings.public_address),
        Editor(catalogue, Brands.of, functools.partial(_preview, settings, stores)),
    )
    tokens = AccessTokens(
        *(t.get_secret_value() for t in (settings.token, settings.read_token) if t)
    )
    probes = (health or Health(settings.stuck_after_s)).probes
    routes = [route for part in parts for route in part.routes()]
    address = serve(routes, settings.host, settings.port, tokens, probes)
    tell(f"The page is at {address}, and metrics at {address}/metrics. Ctrl-C stops.")
    return address


def _explainer(settings: "Settings", brands: Callable[[], Brands]) -> Explain:
    from moodwire.model.serving.attention import Explainer

    explainer = functools.cache(lambda: Explainer(options.read_model(settings.model)))

    def explain(result: Result, item: InContext) -> object:
        if result.model != "mhlstm" or settings.model == "vader":
            return {}
        return explainer()(result, item, brands().places)

    return explain


def _preview(
    settings: "Settings", stores: Stores, trial: Snapshot, kind: ChangeKind, name: str
) -> Findings:
    latest = stores.queries.feed(Selection(), _MOST_PREVIEWED)
    if kind == "brand":
        findings = preview_of(name, Brands.of(trial), [latest[::-1]], settings)
    else:
        findings = matches_of(kind, name, Brands.of(trial), latest)
    findings.is_partial = len(latest) == _MOST_PREVIEWED
    return findings
