"""moodwire's three dashboards."""

from moodwire.dashboards.kibana.lens import Json, chart, donut, measure, over_time, table, top
from moodwire.dashboards.kibana.saved import dashboard, data_view, search

_VOTING = "muted: false"
_COMPLAINING = f"{_VOTING} and label: negative"
_COUNTED = "not excluded: *"


def saved_objects(prefix: str) -> list[Json]:
    tweets, mentions, shifts = f"{prefix}-tweets", f"{prefix}-mentions", f"{prefix}-shifts"
    tweet_view = data_view(tweets, f"{tweets}-2*", "created_at")
    mention_view = data_view(mentions, f"{mentions}-2*", "created_at")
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

    time, count, mentioned = over_time("created_at"), measure("Tweets"), measure("Mentions")
    brand, label = top("Brand", "brand"), top("Label", "label", 3)
    negativity = measure("Mean negative score", "average", "scores.negative")
    mood = chart(
        "Mood of all tweets", tweets, "bar_percentage_stacked", label, time, count, _VOTING
    )
    overview = [
        [
            chart("Negativity by brand", mentions, "line", brand, time, negativity, _COUNTED),
            chart(
                "Mood towards brands",
                mentions,
                "bar_percentage_stacked",
                label,
                time,
                mentioned,
                _COUNTED,
            ),
        ],
        [
            chart("Volume by brand", mentions, "bar_stacked", brand, time, mentioned, _COUNTED),
            donut("Share of voice", mentions, brand, _COUNTED),
        ],
        [mood, chart("Volume of all tweets", tweets, "bar_stacked", label, time, count, _VOTING)],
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
    # A mention has these two fields as well, so they narrow every panel.
    controls = [(tweet_view, "brands"), (tweet_view, "label")]
    return [
        *(tweet_view, mention_view, shift_view, feed, incidents),
        dashboard(f"{prefix}-overview", f"{prefix}: overview", controls, overview),
        # No control: one on a field of either index would empty the other's panels.
        dashboard(f"{prefix}-incident", f"{prefix}: incidents", [], incident),
        dashboard(
            f"{prefix}-voices", f"{prefix}: authors, hashtags and conversations", controls, voices
        ),
    ]
