"""The Prometheus metrics of both runners. No label holds anything that a tweet says."""

import collections
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import Counter, Gauge, Histogram, make_wsgi_app, start_http_server

from moodwire.errors import PortError
from moodwire.records import ALL, InContext, Result

tweets = Counter("moodwire_tweets", "Tweets labelled and stored", ["label", "model"])
engine = Gauge("moodwire_engine", "1 for what runs the model, and where", ["engine", "device"])
fallbacks = Counter("moodwire_fallbacks", "Tweets scored by a fallback", ["to"])
languages = Counter("moodwire_language_tweets", "Tweets in each language", ["language", "model"])
language_failures = Counter("moodwire_language_failures", "Tweets that their model failed on")
rejects = Counter("moodwire_rejects", "Records set aside or dead-lettered", ["stage"])
skipped = Counter("moodwire_skipped", "Tweets that were repeated, deleted or too old", ["cause"])
index_retries = Counter("moodwire_index_retries", "Bulk writes that had to be tried again")
brand_tweets = Counter("moodwire_brand_tweets", "Mentions of each brand", ["brand", "label"])
intents = Counter("moodwire_intents", "Counted mentions of each intent", ["brand", "intent"])
left_out = Counter("moodwire_mentions_left_out", "Mentions that move no mood", ["brand", "reason"])
shift_open = Gauge("moodwire_shift_open", "1 while a live shift lasts", ["brand", "kind"])
coverage = Gauge("moodwire_coverage", "1 for the state that a brand is in", ["brand", "state"])
source_silent = Gauge("moodwire_sources_silent", "Sources whose tweets have stopped coming")
rematching = Gauge("moodwire_rematching", "1 while past tweets are matched again", ["brand"])
catalogue_version = Gauge("moodwire_catalogue_version", "The last change of brands that is in use")
webhook_failures = Counter("moodwire_webhook_failures", "Tries at the webhook that failed")
webhook_dropped = Counter("moodwire_webhook_dropped", "Notices that will never be sent")
sweep_failing = Gauge("moodwire_sweep_failing", "1 while deleted text cannot be cleared from Kafka")
lag_records = Gauge("moodwire_lag_records", "Records that wait for this process", ["topic"])
waiting = Gauge("moodwire_waiting", "1 while this process waits for this", ["what"])
damaged = Counter("moodwire_damaged_records", "Stored records that were found not to decode")
disk = Gauge("moodwire_disk_bytes", "What the store takes, and what is free beside it", ["part"])
batch_size = Histogram(
    "moodwire_batch_size", "Tweets in a batch at the labeler", buckets=[4**n for n in range(7)]
)
latency = Histogram(
    "moodwire_latency_seconds",
    "From arrival to stored, for the oldest tweet of each batch",
    buckets=[0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600],
)

# These start at zero, since Prometheus sees no increase in a series' first sample.
for _fallback in ("cpu", "vader"):
    fallbacks.labels(_fallback)
for _stage in ("read", "index"):
    rejects.labels(_stage)
tweets.labels("none", "none")


def count_stored(batch: Sequence[InContext], results: Sequence[Result]) -> None:
    batch_size.observe(len(batch))
    latency.observe(max(0.0, time.time() - min(item.received_s for item in batch)))
    _add(tweets, ((r.label or "none", r.model or "none") for r in results))
    _add(languages, ((r.language, r.model or "none") for r in results))
    mentions = [mention for result in results for mention in result.mentions]
    counted = [mention for mention in mentions if mention.label and not mention.excluded]
    _add(brand_tweets, ((m.brand, m.label) for m in counted))
    _add(intents, ((ALL, r.intent) for r in results if r.intent and not r.muted))
    _add(intents, ((m.brand, m.intent) for m in counted if m.intent))
    _add(left_out, ((m.brand, m.excluded) for m in mentions if m.excluded))


def _add(metric: Counter, events: Iterable[tuple[object, ...]]) -> None:
    """Count events by their labels. Each series is looked up once, since that is slow."""
    for labels, count in collections.Counter(events).items():
        metric.labels(*labels).inc(count)


def serve(host: str, port: int, probes: Mapping[str, Callable[[], str | None]]) -> str:
    """Serve the metrics in the background, and return their address. Port 0 takes a free one.

    Each probe's path answers 200, or 503 with the fault that the probe returns.
    """
    exposition = make_wsgi_app()

    def answer(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] == "/metrics":
            body: Iterable[bytes] = exposition(request, start)
            return body
        status, text = "404 Not Found", f"try /metrics, {', '.join(probes)}"
        if probe := probes.get(request["PATH_INFO"]):
            fault = probe()
            status, text = ("503 Service Unavailable", fault) if fault else ("200 OK", "ok")
        start(status, [("content-type", "text/plain")])
        return [f"{text}\n".encode()]

    try:
        server, _ = start_http_server(port, host)
    except OSError as error:
        raise PortError(host, port, error) from error
    server.set_app(answer)
    return f"{address_of(host, server.server_port)}/metrics"


def address_of(host: str, port: int) -> str:
    """The address of one of our servers.

    >>> address_of("127.0.0.1", 8642), address_of("::1", 8642)
    ('http://127.0.0.1:8642', 'http://[::1]:8642')
    """
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
