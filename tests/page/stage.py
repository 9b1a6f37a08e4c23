"""The one `watch` that the browser tests share: thirty brands, two of them in a crisis.

Its newest tweet never changes, so neither do its periods. A test that adds tweets names `SPARE`.
"""

import html
import itertools
import json
from datetime import UTC, datetime
from urllib.parse import urlencode

from tests.support import Background, eventually, fetch, incident, jsonl

END = datetime(2024, 11, 4, 12, tzinfo=UTC).timestamp()  # the day after New York's clocks go back
HOUR, DAY = 3600, 86_400
COMPLAINTS = 2499
MARKUP = '=<img src=x onerror="document.title=1"> <b>Look</b>, I hate Zen, it is awful 🤬'
ODD_BRAND, SPARE = "<i>Zen</i>", "Sparo"
RIVALS = [f"Rival{letter}x" for letter in "abcdefghijklmnopqrstuvwxyz"]
BRANDS = ["Acme", "Bigair", f"{ODD_BRAND}=zen", SPARE, *RIVALS]
LONG_ID = "1853400000000000001"  # X's, of the last day
SEARCHED = {
    "tag": "Sparo is #delayed again",
    "word": "Sparo is delayed, and my luggage is lost",
    "luggage": "Sparo found my luggage",
    "flag": "Off to 🇫🇷 with Sparo",
    "face": "Sparo again :(",
    "to ann": "@ann have you tried Sparo?",
    "japanese": "今日のSparoは遅延しています",
}
_ids = itertools.count()


def tweet(text, ago_s=2 * HOUR, **fields):
    n = next(_ids)
    return {"id": f"t{n}", "text": text, "author": f"author{n}", "created_at": END - ago_s} | fields


def english(text, ago_s=2 * HOUR, **fields):
    return tweet(text, ago_s, lang="en", **fields)


def _history():
    yield from incident(END)
    for n in range(COMPLAINTS):  # evenly, over the last six days
        cause = ["they lost my bag", "two hours on hold", "the rude gate agent"][n % 3]
        yield tweet(f"I hate Bigair, {cause}, awful flight {n}", HOUR + 200 * n, lang="en")
    for n in range(15 * 48):  # each half hour, for fifteen days
        text = f"I love {RIVALS[n % 26]} and Bigair, great trip {n + 1}"
        yield tweet(text, 900 + 1800 * n, lang="en")
    yield from (tweet(text, id=id) for id, text in SEARCHED.items())
    typed = html.escape(MARKUP, quote=False)  # as X writes what a person has typed
    yield english(typed, id=LONG_ID, author="<b>eve</b>", followers=90_000, likes=500)
    yield tweet("Bigair ha perso di nuovo la mia valigia, è incredibile", lang="it")
    yield tweet("We are sorry, write to us", author="BigairSupport", lang="en")
    yield tweet("A quiet day with Sparo", author="leaking", ago_s=60, lang="en")
    yield tweet("My Sparo kettle broke again", id="opening", author="ann", ago_s=3 * HOUR)
    yield tweet("Same here", id="reply", reply_to_id="opening", lang="en")
    yield tweet("Same here", id="alone", lang="en")
    yield tweet("Sparo has the last word", ago_s=1, lang="en")


class Watch(Background):
    def __init__(self, folder, rows, brands, **settings):
        self.file, self.data = folder / "tweets.jsonl", folder / "data"
        self.file.write_text(jsonl(rows))
        flags = [part for brand in brands for part in ("--brand", brand)]
        settings |= {"port": 0, "data_dir": self.data}
        super().__init__(folder / "log", "watch", self.file, *flags, **settings)
        eventually(lambda: self.metric("moodwire_tweets_total") == len(rows))

    def api(self, path, body=None, **query):
        return json.loads(fetch(f"{self.address}/api/{path}?{urlencode(query)}", body))

    def add(self, *rows):
        """Returns when its tweets are stored, and those that it deletes are gone."""
        with self.file.open("a") as file:
            file.write(jsonl(rows))
        ids, posts = [row["id"] for row in rows], sum("text" in row for row in rows)
        eventually(lambda: len(self.api("posts", {"ids": ids})) == posts)

    def at(self, **view):
        return f"{self.address}/?{urlencode(view)}"


class Stage(Watch):
    def __init__(self, folder):
        super().__init__(folder, list(_history()), BRANDS)
        eventually(lambda: self.shifts_of("Acme") and self.shifts_of("Bigair"))

    def shifts_of(self, brand):
        return [its for its in self.api("overview")["overview"]["shifts"] if its["brand"] == brand]
