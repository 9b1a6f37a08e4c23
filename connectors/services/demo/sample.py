"""The tutorial's file: two weeks of generated tweets about invented brands.

Brewbird has a few good hours in the second week. In the last hours, Kettleworks' kettles leak.
Comet's name is an everyday word, and some tweets about Kettleworks are in Spanish.
"""

import codecs
import csv
import itertools
import math
import random
from collections.abc import Iterator
from datetime import UTC, datetime
from operator import attrgetter
from typing import BinaryIO

import msgspec

from moodwire.connectors.files.encoders import CellKind, OutputTable
from moodwire.connectors.files.writers import Format, write_table
from moodwire.connectors.services.demo import USUAL_MOOD, WORDS, text_of
from moodwire.periods import HOUR_S
from moodwire.records import LABELS, Post

DAYS = 14
BRANDS = list(WORDS["products"])
_KINDS: dict[str, CellKind] = {
    "id": "text",
    "created_at": "time",
    **dict.fromkeys(("author", "text", "reply_to_id"), "text"),
    **dict.fromkeys(("followers", "likes"), "count"),
}
_PER_HOUR = 4  # for each brand
# Each is a brand, its lines, its start and end in hours before the end, and its tweets an hour.
_EPISODES = [
    ("Brewbird", "launch", 106, 101, 14),
    ("Kettleworks", "leak", 5, 0, 24),
    ("Kettleworks", "local handle", DAYS * 24, 0, 0.2),
    ("Kettleworks", "spanish", DAYS * 24, 0, 0.3),
    ("Kettleworks", "spanish leak", 5, 0, 2),
    ("Comet", "other meaning", DAYS * 24, 0, 0.6),
    ("Zephyrail", "namesake", DAYS * 24, 0, 0.5),
]
_ANSWERED, _ECHOED = 0.3, 0.1  # of the complaints


def generate(now_s: float) -> Iterator[Post]:
    """The same tweets each time. They end with the last whole hour, so their shift is recent."""
    rng, ids = random.Random(0), map(str, itertools.count(1001))
    moods = {brand: _moods(rng) for brand in BRANDS}
    end_s = int(now_s // HOUR_S * HOUR_S)

    def post(text: str, time_s: float, author: str = "", parent: str | None = None) -> Post:
        author = author or f"invented_{int(4000 * rng.random() ** 1.5)}"
        time = datetime.fromtimestamp(min(int(time_s), end_s - 1), UTC)
        followers = int(80 * random.Random(author).paretovariate(0.9))
        likes = int(rng.paretovariate(1.2)) - 1
        return Post(next(ids), text, author, time, parent, followers=followers, likes=likes)

    for time_s in range(end_s - DAYS * 24 * HOUR_S, end_s, 60):
        for brand, lines in _drawn(rng, moods, hours_left=(end_s - time_s) / HOUR_S):
            # The demo's towns would be found as themes here, and its openings are English.
            parts = (lines,) if "spanish" in lines else ("opening", lines, f"tag {lines}")
            text = text_of(rng, brand, parts)
            yield (tweet := post(text, time_s + rng.randrange(60)))
            if lines == "negative" and rng.random() < _ANSWERED:
                yield post(rng.choice(WORDS["answer"]), time_s + 600, f"{brand}Help", tweet.id)
            if lines in ("negative", "leak") and rng.random() < _ECHOED:
                yield post(rng.choice(WORDS["echo"]), time_s + 300, parent=tweet.id)


def write(stream: BinaryIO, form: Format, tweets: list[Post]) -> None:
    """Write them as a user's file would hold them, with no sign that moodwire made it."""
    rows = list(map(attrgetter(*_KINDS), sorted(tweets, key=attrgetter("time_s"))))
    if form == "jsonl":
        records = [dict(zip(_KINDS, row, strict=True)) for row in rows]
        stream.write(msgspec.json.Encoder().encode_lines(records))
    elif form == "csv":
        table = csv.writer(codecs.getwriter("utf-8")(stream), lineterminator="\n")
        table.writerows([_KINDS, *rows])
    else:
        write_table(stream, form, OutputTable(_KINDS, iter([list(zip(*rows, strict=True))])))


def _moods(rng: random.Random) -> Iterator[str]:
    """Moods in their usual shares, dealt from a deck so that no chance run looks like a shift."""
    shares = zip(LABELS, USUAL_MOOD, strict=True)
    deck = [label for label, share in shares for _ in range(round(12 * share))]
    while True:
        yield from rng.sample(deck, len(deck))


def _drawn(
    rng: random.Random, moods: dict[str, Iterator[str]], hours_left: float
) -> Iterator[tuple[str, str]]:
    """One minute's tweets, each as its brand and its lines."""
    daylight = 1 - 0.5 * math.cos(2 * math.pi * (hours_left - 20) / 24)
    for brand in BRANDS:
        if rng.random() < daylight * _PER_HOUR / 60:
            yield brand, next(moods[brand])
    for brand, lines, start, end, per_hour in _EPISODES:
        if start >= hours_left > end and rng.random() < per_hour / 60:
            yield brand, lines
