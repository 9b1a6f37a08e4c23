"""moodwire's three dashboards."""

from moodwire.dashboards.kibana.lens import Json, chart, donut, measure, over_time, table, top
from moodwire.dashboards.kibana.saved import dashboard, data_view, search

_VOTING = "muted: false"
_COMPLAINING = f"{_VOTING} and label: negative"


def saved_objects(prefix: str) -> list[Json]:
    tweets, shifts = f"{prefix}-tweets", f"{prefix}-shifts"
    tweet_view = data_view(tweets, f"{tweets}-2*", "created_at")
    shift_view = data_view(shifts, shifts, "started_at")
    feed = search(f"{prefix}-feed", "Tweets", tweet_view, ["label", "brands", "author", "text"])
    columns = [
        "brand",
        "kind",
        "baseline",
        "current",
        "authors",
        "reach",
        "ended_at",
        "examples.text",
    ]
    incidents = search(f"{prefix}-incidents", "Shifts", shift_view, columns)

    time, count = over_time("created_at"), measure("Tweets")
    brand, label = top("Brand", "brands", missing=True), top("Label", "label", 3)
    negativity = measure("Mean negative score", "average", "scores.negative")
    mood = chart("Mood", tweets, "bar_percentage_stacked", label, time, count, _VOTING)
    overview = [
        [chart("Negativity by brand", tweets, "line", brand, time, negativity, _VOTING), mood],
        [
            chart("Volume by brand", tweets, "bar_stacked", brand, time, count, _VOTING),
            donut("Share of voice", tweets, brand, _VOTING),
        ],
        [feed],
    ]

    def drivers(name: str) -> Json:
        rows = top(name.capitalize(), f"drivers.{name}.term", 15)
        return table(f"{name.capitalize()} that rose", shifts, rows, [measure("Shifts")])

    threads = {"Author": "author", "Hashtag": "hashtags", "Conversation": "conversation_id"}

    def ranking(title: str, measures: list[Json], query: str) -> list[Json]:
        return [
            table(f"{name}s {title}", tweets, top(name, field, 20), measures, query)
            for name, field in threads.items()
        ]

    incident = [
        [incidents],
        [drivers(n) for n in ("words", "hashtags", "conversations")],
        [mood],
        [feed],
    ]
    voices = [
        ranking("with most tweets", [count, negativity], _VOTING),
        ranking("with most complaints", [count], _COMPLAINING),
        [feed],
    ]
    controls = [(tweet_view, "brands"), (tweet_view, "label")]
    return [
        *(tweet_view, shift_view, feed, incidents),
        dashboard(f"{prefix}-overview", f"{prefix}: overview", controls, overview),
        # No control: one on a field of either index would empty the other's panels.
        dashboard(f"{prefix}-incident", f"{prefix}: incidents", [], incident),
        dashboard(
            f"{prefix}-voices", f"{prefix}: authors, hashtags and conversations", controls, voices
        ),
    ]
