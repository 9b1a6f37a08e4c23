"""Builds the parts and joins them, for the command line and for the library.

The parts know each other only through the ports, so this is the one module that chooses among
them. A part that is slow to import is imported by the function that builds it. That is why a
command which needs no server, page or model starts without loading one.
"""

import functools
import logging
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moodwire import metrics, ports
from moodwire.connectors.files.reader import STDIN, Reader, check_readable, is_pipe, shown
from moodwire.connectors.files.sources import following, replaying
from moodwire.connectors.files.writers import OutputLayout, write_results
from moodwire.connectors.services.together import together
from moodwire.connectors.stores.sqlite import database, migrations, upkeep
from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteKeyValues, SqliteStore
from moodwire.dashboards.figures import View
from moodwire.dashboards.figures.analysis import Analysis, Export
from moodwire.errors import UnavailableError
from moodwire.kafka_topics import KafkaTopics
from moodwire.ledger import Activity, Ledger
from moodwire.periods import Period
from moodwire.records import (
    Bulletin,
    ChangeKind,
    Coverage,
    EngineName,
    Explanation,
    InContext,
    Notice,
    Post,
    Result,
    Sensitivity,
    Shift,
    Snapshot,
    Tweet,
)
from moodwire.sources import service_named, shown_names
from moodwire.streams.brands.mentions import Brands, CurrentBrands
from moodwire.streams.brands.preview import Findings, latest_posts, matches_of, preview_of
from moodwire.streams.health import Health
from moodwire.streams.pipeline.helpers import Helpers
from moodwire.streams.pipeline.labelling import Labelled, Labelling
from moodwire.text.languages import OFF

if TYPE_CHECKING:
    from moodwire.connectors.stores.search.documents import Documents
    from moodwire.model.folder import Saved
    from moodwire.settings import Settings
    from moodwire.streams.alerting.alerter import Alerter
    from moodwire.streams.cluster.runtime import Runtime
    from moodwire.streams.cluster.window_agents import SharedConversations
    from moodwire.streams.embedded.runner import Runner

log = logging.getLogger(__name__)

_LARGE_BYTES = 1_000_000
_MOST_PREVIEWED = 20_000


def load_settings(**flags: Any) -> "Settings":
    from moodwire.settings import Settings

    return Settings.load(**flags)


def open_labelling(
    model: str,
    languages: Mapping[str, Any] | None,
    engine: EngineName,
    service: bool = False,
    cores: int | None = 1,
) -> Labelling:
    """Load the model. A `service` keeps running, so it logs its engine and has a larger cache.

    A backlog is spread over so many `cores`, or with None over all. Scorers of the user's own are
    not, since another process may be unable to load them.
    """
    from moodwire.model.serving import labeler, scorer

    load = functools.partial(open_labelling, model, dict(languages or {}), engine)
    has_own_scorer = any(given != OFF for given in (languages or {}).values())
    helpers = None if has_own_scorer or cores == 1 else Helpers(load, cores)
    if not service:
        return Labelling(labeler.BatchLabeler.load(model, languages, engine), helpers)
    cached = scorer.CACHED_IN_A_SERVICE
    loaded = labeler.BatchLabeler.load(model, languages, engine, _shared_model, cached)
    log.info("labelling with %s", loaded.description)
    return Labelling(loaded, helpers)


def labelling_of(settings: "Settings", service: bool = False) -> Labelling:
    given = settings.model, settings.languages, settings.engine
    return open_labelling(*given, service, settings.cores)


@functools.cache
def _shared_model(name: str) -> "Saved":
    """A service reads its model once, so that the page explains with the very one that labels."""
    from moodwire.model import folder

    return folder.read(name)


def preload_for(files: Sequence[str]) -> None:
    """While large files are read, the second core loads what labelling them will need."""
    if sum(path.stat().st_size for path in map(Path, files) if path.is_file()) > _LARGE_BYTES:
        from moodwire.model.language import load_detector_meanwhile

        load_detector_meanwhile()


class Stores:
    """The parts of a folder's store or of the cluster's. None takes the lock of `watch`."""

    queries: ports.Queries
    shared: ports.KeyValues

    def __init__(
        self, settings: "Settings", cluster: bool, stack: ExitStack, may_lag: bool = False
    ) -> None:
        self._settings, self._stack = settings, stack
        self.files = database.database_files(settings.data_dir)  # no output may replace these
        self.documents: Documents | None = None
        if cluster:
            from moodwire.connectors.stores.search import migrations as indices
            from moodwire.connectors.stores.search import queries, store

            self.documents = indices.open_indices(settings, may_lag)
            self.queries = queries.SearchQueries(self.documents)
            self.shared = store.SearchKeyValues(self.documents)
        else:
            self._folder = stack.enter_context(migrations.openable(settings.data_dir))
            self.queries, self.shared = SqliteQueries(self._folder), SqliteKeyValues(self._folder)

    @functools.cached_property
    def catalogue(self) -> ports.Catalogue:
        """It is opened on first use, since the cluster's is the only part that needs Kafka."""
        if self.documents:
            return self._stack.enter_context(closing(kafka_catalogue(self._settings)))
        return self._stack.enter_context(closing(SqliteCatalogue(self._folder)))

    def usage(self) -> list[str]:
        """The store's size and growth, in sentences. The search server has its own tools."""
        days = self._settings.retention_days
        return [] if self.documents else upkeep.described(self._folder, days, time.time())


@contextmanager
def open_stores(settings: "Settings", cluster: bool) -> Iterator[Stores]:
    with ExitStack() as stack:
        try:
            yield Stores(settings, cluster, stack, may_lag=True)
        except sqlite3.Error as error:
            raise database.failure(settings.data_dir, error) from error


@contextmanager
def open_catalogue(settings: "Settings", cluster: bool) -> Iterator[ports.Catalogue]:
    """The catalogue alone. The cluster's can be changed while its search server is away."""
    if cluster:
        with closing(kafka_catalogue(settings)) as catalogue:
            yield catalogue
    else:
        with open_stores(settings, cluster) as stores:
            yield stores.catalogue


def kafka_catalogue(settings: "Settings") -> ports.Catalogue:
    from moodwire.connectors.kafka.catalogue import KafkaCatalogue

    return KafkaCatalogue(settings)


def check_sources(names: Sequence[str]) -> None:
    """Refuse a mistyped address, or a lone file that cannot be read. Other files stop nothing."""
    for name in names:
        if (len(names) == 1 or "://" in name) and not (service_named(name) or Path(name).is_dir()):
            check_readable(name)


def open_sources(
    names: Sequence[str],
    reader: Reader,
    settings: "Settings",
    bookmarks: Callable[[], Mapping[str, bytes]],
    brands: Callable[[], Brands],
    progress: Callable[[], AbstractContextManager[Callable[[int], None]]],
    *,
    follow: bool,
    cluster: bool = False,
) -> ports.Source:
    """Join the sources into one. Whole files are read now, and `progress` counts their rows."""
    names = list(dict.fromkeys(names))
    sources: dict[str, ports.Source] = {}
    whole, live = [], shown_names(names)
    if settings.since and not live:
        reader.ledger.tell("since applies to live sources alone, so files are read whole")
    for name in names:
        if service := service_named(name):
            ledger, notify = reader.ledger.of(live[name]), functools.partial(_notify, settings)
            queries = functools.partial(_open_queries, settings, cluster)
            stored = functools.partial(_stored_by, service, queries)
            context = ports.SourceContext(
                name, settings, ledger, bookmarks(), brands, notify, stored, settings.since_s,
                queries, shown_as=live[name], once=not (follow or cluster),
            )  # fmt: skip
            sources[live[name]] = service.open(context)
        elif follow or name == STDIN or _is_fifo(name):
            sources[shown(name)] = functools.partial(following, name, reader, bookmarks=bookmarks())
        else:
            whole.append(name)
    if whole:
        with progress() as advance:
            is_alone = len(names) == 1
            sources["files"] = replaying(whole, reader, lambda: advance(1), is_alone, bookmarks())
    if len(sources) == 1:
        return next(iter(sources.values()))
    return functools.partial(together, sources, reader.ledger)


def open_routes(settings: "Settings") -> list[ports.Route]:
    from moodwire.connectors.notices import routes

    return routes.open_routes(settings)


def _notify(settings: "Settings", notice: Notice) -> None:
    from moodwire.streams.alerting.outbox import announce

    announce(open_routes(settings), notice)


@contextmanager
def _open_queries(settings: "Settings", cluster: bool) -> Iterator[ports.Queries]:
    with open_stores(settings, cluster) as stores:
        yield stores.queries


def _stored_by(
    service: ports.Service, open_queries: Callable[[], AbstractContextManager[ports.Queries]]
) -> Iterator[Tweet]:
    with open_queries() as queries:
        for batch in queries.scan():
            yield from filter(service.has_brought, batch)


def _is_fifo(name: str) -> bool:
    return Path(name).exists() and is_pipe(name) and not Path(name).is_dir()


def find_shifts(
    batches: Iterable[Labelled],
    brands: Brands,
    sensitivities: Sequence[Sensitivity],
    all_spreading_pages: bool = False,
) -> tuple[list[Shift], set[str]]:
    """The shifts that these posts would have raised, and the brands that got no baseline."""
    from moodwire.streams.alerting.alerter import replay
    from moodwire.streams.alerting.register import Policy

    policies = [Policy(sensitivity, all_spreading_pages) for sensitivity in sensitivities]
    with tempfile.TemporaryDirectory() as folder, SqliteStore(Path(folder)) as store:
        return replay(batches, brands, policies, store, SqliteQueries(Path(folder)))


def analysis_of(stores: Stores) -> Analysis:
    """The figures of a store, for the page, the report, `export` and the library."""
    from moodwire.streams.backfill.progress import unmatched

    brands = CurrentBrands(stores.catalogue).refresh

    def summarise(queries: ports.Queries, now: Any, before: Any, edges: Any, topics: bool) -> Any:
        from moodwire.streams.themes import summary

        watched = brands() if topics else Brands(brands().written)
        return summary.summarise(queries, watched, now, before, edges)

    def explain(queries: ports.Queries, selection: ports.Selection) -> Explanation:
        from moodwire.streams.alerting.explanation import explain_period

        return explain_period(queries, selection)

    return Analysis(
        stores.queries,
        brands=lambda: list(brands().queries),
        unmatched=lambda: unmatched(brands(), stores.queries, stores.shared).brands,
        topics=lambda: brands().topics,
        are_topics_matched=lambda: not unmatched(brands(), stores.queries, stores.shared).topics,
        summarise=summarise,
        explain=explain,
        store_for_now=_store_for_now,
    )


@contextmanager
def _store_for_now(batches: Iterable[Sequence[Result]]) -> Iterator[ports.Queries]:
    with tempfile.TemporaryDirectory() as folder, SqliteStore(Path(folder)) as store:
        for results in batches:
            store.write(list(map(InContext, map(Post.of, results))), results)
        yield SqliteQueries(Path(folder))


def layout_of(export: Export) -> OutputLayout:
    return OutputLayout(export.brands, export.by_mention, export.facets, export.brand, export.zone)


def labelling_for_preview(settings: "Settings", is_stored: bool) -> Callable[[], Labelling]:
    """What loads the model once a preview needs it.

    A Hugging Face model is slow, and so is never asked about stored posts. They need only those
    scorers of `languages` that are given as module:name, or are our own.
    """
    languages = {
        code: given
        for code, given in settings.languages.items()
        if not is_stored or given == OFF or (isinstance(given, str) and ":" in given)
    }
    return functools.cache(lambda: open_labelling(settings.model, languages, settings.engine))


def serve_page(
    settings: "Settings",
    stores: Stores,
    sources: Callable[[], Sequence[Activity]],
    coverage: Callable[[], Mapping[str, Coverage]],
    health: Health | None = None,
) -> str:
    """Serve the page from a thread of its own, and return its address."""
    from moodwire.dashboards.page import api, checks, downloads, editor, guard, inbox, server
    from moodwire.model.serving.attention import explainer
    from moodwire.streams.alerting.rules import rule_statuses

    queries, catalogue = stores.queries, stores.catalogue
    brands = CurrentBrands(catalogue).refresh
    figures = analysis_of(stores)
    explain_with = explainer(settings.model, _shared_model)
    labelling = labelling_for_preview(settings, is_stored=True)
    statuses = functools.partial(rule_statuses, stores.shared)

    def explain(result: Result, item: InContext) -> object:
        return explain_with(result, item, brands().places)

    def try_out(trial: Snapshot, kind: ChangeKind, name: str) -> Findings:
        latest, brands = latest_posts(queries, _MOST_PREVIEWED), Brands.of(trial)
        if kind == "brand":
            findings = preview_of(name, brands, [latest], settings.window_keys, labelling)
        else:
            findings = matches_of(kind, name, brands, [p for p in latest if isinstance(p, Result)])
        findings.is_partial = findings.tweets == _MOST_PREVIEWED
        return findings

    def write_file(file: Any, form: Any, export: Export) -> None:
        write_results(file, form, export.batches, layout_of(export))

    parts = (
        api.Api(figures, catalogue.read, sources, coverage, explain, stores.usage),
        checks.Checks(queries, catalogue.read),
        downloads.Downloads(figures, write_file, settings.public_address),
        editor.Editor(catalogue, Brands.of, try_out, queries.has_author, statuses),
        inbox.InboxRoutes(figures),
    )
    tokens = (token.get_secret_value() for token in (settings.token, settings.read_token) if token)
    probes = (health or Health(settings.stuck_after_s)).probes
    routes = [route for part in parts for route in part.routes()]
    return server.serve(routes, settings.host, settings.port, guard.AccessTokens(*tokens), probes)


def open_alerter(
    settings: "Settings",
    store: ports.Store,
    stores: Stores,
    log_notice: Callable[[Notice], None],
    with_reports: bool = True,
) -> "Alerter":
    from moodwire.streams.alerting import alerter, register, reports

    def write(brands: Sequence[str], period: Period) -> Bulletin:
        from moodwire.dashboards.report import layout, report_of

        view = View(period=f"{period.start}..{period.end}", zone=period.zone)
        brands = list(map(stores.catalogue.read().name_now, brands))
        report = report_of(analysis_of(stores), view, brands)
        return layout.bulletin_of(report, settings.public_address)

    schedules = {
        name: reports.Schedule(r.report, r.at, r.zone, functools.partial(write, r.brands or ()))
        for name, r in settings.routes.items()
        if r.report and with_reports
    }
    routes, all_spreading_pages = open_routes(settings), settings.spreading == "all"
    policy = register.Policy(
        settings.sensitivity,
        all_spreading_pages,
        routes,
        log_notice,
        schedules,
        retention_days=settings.retention_days,
    )
    return alerter.Alerter(store, stores.queries, policy)


def open_runner(
    settings: "Settings",
    store: SqliteStore,
    alerter: "Alerter",
    current: CurrentBrands,
    ledger: Ledger,
    health: Health,
    show: Callable[[Sequence[Result]], None],
) -> "Runner":
    """The embedded runner. It loads the model and rebuilds the windows, which takes a while."""
    from moodwire.streams.embedded.runner import Runner

    folder, labelling = settings.data_dir, labelling_of(settings, service=True)
    metrics.disk.labels("store").set_function(lambda: upkeep.store_bytes(folder))
    metrics.disk.labels("free").set_function(lambda: upkeep.free_bytes(folder))
    return Runner(store, current, labelling, alerter, settings, ledger, health, show)


def set_up_cluster(settings: "Settings") -> int:
    """Create the indices and the topics, or grow these. Returns their number of partitions."""
    from moodwire.connectors.kafka.growing import grow
    from moodwire.connectors.kafka.topics import create_topics
    from moodwire.connectors.stores.search.migrations import set_up
    from moodwire.streams.cluster.growth import moved, rerouted

    set_up(settings)
    create_topics(settings)
    return grow(settings, moved, rerouted)


def set_up_kibana(settings: "Settings") -> None:
    from moodwire.dashboards.kibana.objects import import_dashboards

    import_dashboards(str(settings.kibana_url), settings)


def open_worker(
    settings: "Settings",
    role: str,
    follow: Callable[[ports.Catalogue], CurrentBrands],
    log_notice: Callable[[Notice], None],
) -> "Runtime":
    """A worker with the agents of its role. `follow` brings the settings into the catalogue."""
    from moodwire.connectors.kafka import sweeping, topics, tweets
    from moodwire.connectors.stores.search.store import SearchStore
    from moodwire.streams.cluster import erasing, label_agent, runtime, shift_agent, window_agents
    from moodwire.streams.cluster import upkeep as tasks

    worker = runtime.Runtime(settings, *topics.check_topics(settings))
    current = follow(kafka_catalogue(settings))
    tasks.follow_catalogue(worker, current)
    if role != "labeler":
        conversations = _conversations(settings, keep_up=True)
        records = tweets.TweetRecords()
        window_agents.add_window_agents(worker, records, current.named_in_context, conversations)
    if role != "windows":
        stores = Stores(settings, True, ExitStack())  # open for as long as the process lives
        assert stores.documents
        store, labelling = SearchStore(stores.documents), labelling_of(settings, service=True)
        labeler = label_agent.LabelAgent(worker, labelling, current, store)
        erasing.add_deletion_agent(worker, store)
        tasks.add_upkeep(worker, store)
        erasing.add_sweeps(worker, store, lambda: sweeping.sweep(settings, store.deletions))
        alerter = open_alerter(settings, store, stores, log_notice)
        shift_agent.ShiftAgent(worker, alerter, current, labeler)
    return worker


@contextmanager
def open_producer(
    settings: "Settings",
) -> Iterator[tuple[Callable[[Any], None], Callable[[], None], "SharedConversations"]]:
    """What sends an event to Kafka, what waits until all have arrived, and the replies' threads."""
    from moodwire.connectors.kafka.tweets import producing

    conversations = _conversations(settings, keep_up=False)
    with producing(settings) as (send, flush):
        yield send, flush, conversations


def _conversations(settings: "Settings", keep_up: bool) -> "SharedConversations":
    """Without `keep_up` it asks Kafka only once, and so outlasts a broker's restart."""
    from moodwire.connectors.kafka.topics import Tail
    from moodwire.streams.cluster.window_agents import SharedConversations

    replies = Tail(KafkaTopics(settings.prefix).replies, settings)
    once = replies.read()
    return SharedConversations(settings.window_keys, replies.read if keep_up else lambda: once)


def follow_cluster_brands(settings: "Settings") -> Callable[[], Brands]:
    """The catalogue's brands as they change, with any that only the settings have so far."""
    current = CurrentBrands(kafka_catalogue(settings), settings.applied_to)

    def follow() -> None:
        while True:
            time.sleep(1)
            with suppress(UnavailableError):  # Sending fails too, and says so.
                current.refresh()

    threading.Thread(target=follow, name="catalogue", daemon=True).start()
    return lambda: current.brands
