"""A source, a scorer and a facet as another package would add them, through public names only.

Run it as `moodwire` is run. The setting `languages` names its scorer as `tests.toys:SCORER`.
"""

from datetime import UTC, datetime

from moodwire.cli.main import main
from moodwire.ports import Scorer, Service
from moodwire.records import ALL, Post, Scores, Verdict
from moodwire.sources import register

TEXTS = ["ACME IS LATE", "Acme is fine", "Left Acme for ZENITH", "WHAT A DAY"]


def listen(context, emit):
    for n, text in enumerate(TEXTS):
        emit(Post(f"toy:{n}", text, f"user{n}", datetime(2024, 3, 1, 0, n, tzinfo=UTC), lang="en"))


def link_to(id, posted_at):
    return f"https://toy.example/{id[4:]}" if id.startswith("toy:") else None


class Shouting(Scorer):
    """Capitals are negative. It also gives the facet `voice`, for the post and for each name."""

    name, version = "shouting", "1"

    def begin(self, batch, find=None):
        return lambda: [self._verdict(item.tweet.text, find) for item in batch]

    def _verdict(self, text, find):
        places = find(text) if find else {}
        parts = {ALL: text} | {brand: text[slice(*spans[0])] for brand, spans in places.items()}
        facets = {key: {"voice": "loud" if s.isupper() else "calm"} for key, s in parts.items()}
        return Verdict(Scores(1, 0, 0) if text.isupper() else Scores(0, 1, 0), facets=facets)


SCORER = Shouting()

if __name__ == "__main__":
    register(Service("toy", listen, link_to=link_to))
    main()
