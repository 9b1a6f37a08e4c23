"""moodwire's three dashboards, and their import into Kibana."""

import json

import urllib3

from moodwire.dashboards.kibana import lens
from moodwire.dashboards.kibana.lens import Json, chart, count_of, measure, moods, table, top
from moodwire.errors import MoodwireError, UnavailableError
from moodwire.records import INTENTS
from moodwire.settings import Settings

# The tweets and the mentions that the page counts.
_VOTING = "label: * and muted: false"
_COUNTED = "label: * and not excluded: *"

_TWEETS, _MENTIONS = {"count": measure("Tweets")}, {"count": measure("Mentions")}
_MOOD = {"negative": count_of("negative"), "positive": count_of("positive")} | lens.net_sentiment()
_Rows = list[list[Json]]


def saved_objects(prefix: str) -> list[Json]:
    tweets, mentions, shifts = f"{prefix}-tweets", f"{prefix}-mentions", f"{prefix}-shifts"
    tweet_view = lens.data_view(tweets, f"{tweets}-2*", "created_at")
    mention_view = lens.data_view(mentions, f"{mentions}-2*", "created_at")
    shift_view = lens.data_view(shifts, shifts, "started_at")
    columns = ["label", "intent", "brands", "topics", "author", "text"]
    feed = lens.search(f"{prefix}-feed", "Tweets", tweet_view, columns)
    columns = ["summary", "brand", "kind", "themes.name", "baseline", "current", "authors"]
    columns += ["reach", "ended_at"]
    listed = lens.search(f"{prefix}-incidents", "Shifts", shift_view, columns)

    # A control empties each panel whose index lacks its field. Shifts have only `brands`.
    controls = [(tweet_view, field) for field in ("brands", "label", "topics")]
    overview = [*_overview(tweets, mentions), [feed]]
    shift_rows = [[listed], *_shifts(tweets, mentions, shifts), [feed]]
    voices = [*_voices(tweets), [feed]]
    return [
        *(tweet_view, mention_view, shift_view, feed, listed),
        lens.dashboard(f"{prefix}-overview", f"{prefix}: overview", controls, overview),
        lens.dashboard(f"{prefix}-incident", f"{prefix}: incidents", controls[:1], shift_rows),
        lens.dashboard(
            f"{prefix}-voices", f"{prefix}: authors, hashtags and conversations", controls, voices
        ),
    ]


def _overview(tweets: str, mentions: str) -> _Rows:
    brand, topic = top("Brand", "brand", 30), top("Topic", "topics", 30)
    few_brands, few_topics = top("Brand", "brand"), top("Topic", "topics")
    intent = top("Intent", "intent", len(INTENTS))
    return [
        [
            table("Brands", mentions, brand, _MENTIONS | _MOOD, _COUNTED),
            chart("Net sentiment", mentions, "line", few_brands, lens.net_sentiment(), _COUNTED),
        ],
        [
            moods("Mood towards brands", mentions, "bar_percentage_stacked", _COUNTED),
            chart("Volume by brand", mentions, "bar_stacked", few_brands, _MENTIONS, _COUNTED),
            lens.donut("Share of voice", mentions, brand, _COUNTED),
        ],
        [
            chart("Intents towards brands", mentions, "bar_stacked", intent, _MENTIONS, _COUNTED),
            chart("Intents in all tweets", tweets, "bar_stacked", intent, _TWEETS, _VOTING),
        ],
        [
            table("Topics in mentions of brands", mentions, topic, _MENTIONS | _MOOD, _COUNTED),
            chart("Topics in all tweets", tweets, "line", few_topics, _TWEETS, _VOTING),
        ],
        [
            moods("Mood of all tweets", tweets, "bar_percentage_stacked", _VOTING),
            moods("Volume of all tweets", tweets, "bar_stacked", _VOTING),
        ],
    ]


def _shifts(tweets: str, mentions: str, shifts: str) -> _Rows:
    fields = {"Themes": "themes.name"}
    fields |= {n.capitalize(): f"drivers.{n}.term" for n in ("words", "hashtags", "conversations")}
    return [
        [
            table(f"{name} that rose", shifts, top(name, field, 15), {"count": measure("Shifts")})
            for name, field in fields.items()
        ],
        [
            moods("Mood towards brands", mentions, "bar_stacked", _COUNTED),
            moods("Mood of all tweets", tweets, "bar_stacked", _VOTING),
        ],
    ]


def _voices(tweets: str) -> _Rows:
    threads = {"Author": "author", "Hashtag": "hashtags", "Conversation": "conversation_id"}

    def ranking(title: str, measures: Json, query: str) -> list[Json]:
        return [
            table(f"{name}s {title}", tweets, top(name, field, 20), measures, query)
            for name, field in threads.items()
        ]

    followers = measure("Followers", "max", "followers")
    followed = top("Author", "author", 20, followers)
    measures = {"followers": followers} | _TWEETS | _MOOD
    with_followers = f"{_VOTING} and followers: *"
    return [
        ranking("with most tweets", _TWEETS | lens.net_sentiment(), _VOTING),
        ranking("with most complaints", _TWEETS, f"{_VOTING} and label: negative"),
        [table("Most followed authors", tweets, followed, measures, with_followers)],
    ]


def import_dashboards(url: str, settings: Settings) -> None:
    """Send our objects to Kibana with the search server's login, replacing earlier ones."""
    headers = {"kbn-xsrf": "true"}
    if key := settings.elasticsearch_api_key:
        headers["authorization"] = f"ApiKey {key.get_secret_value()}"
    elif password := settings.elasticsearch_password:
        login = f"{settings.elasticsearch_username}:{password.get_secret_value()}"
        headers |= urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8")
    lines = "\n".join(map(json.dumps, saved_objects(settings.prefix)))
    ca_file = settings.elasticsearch_ca_file
    tls = urllib3.util.create_urllib3_context()
    tls.load_default_certs()
    if ca_file:
        tls.load_verify_locations(ca_file)
    try:
        reply = urllib3.PoolManager(ssl_context=tls, timeout=60, retries=False).request(
            "POST",
            f"{url.rstrip('/')}/api/saved_objects/_import?overwrite=true",
            fields={"file": ("moodwire.ndjson", lines, "application/ndjson")},
            headers=headers,
        )
        outcome = reply.json() if reply.status == 200 else None
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        raise UnavailableError(
            f"cannot reach Kibana at {url} ({type(error).__name__}); check MOODWIRE_KIBANA_URL"
        ) from error
    if not isinstance(outcome, dict):
        raise UnavailableError(
            f"Kibana at {url} answered {reply.status}; it must have started, "
            "and the search server's login must be allowed to save objects there"
        )
    if not outcome.get("success"):  # a failed import answers 200 too
        faults = (f"{e['type']} {e['id']}: {e['error']['type']}" for e in outcome.get("errors", ()))
        raise MoodwireError(f"Kibana refused the dashboards: {'; '.join(faults)}")
