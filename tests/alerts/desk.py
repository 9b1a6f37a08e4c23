"""Alerter over a real store, with a clock of the test's own and tweets whose scores are given."""

import itertools
import math
import random
from datetime import UTC, datetime

from moodwire.clock import Clock
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.ports import Selection
from moodwire.records import LABELS, DeletePost, InContext, Post, Result, Scores, Verdict, stamp
from moodwire.streams.alerting.alerter import Alerter
from moodwire.streams.alerting.detector import Detector, Timeline
from moodwire.streams.alerting.register import Policy
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.detection.evidence import THRESHOLDS
from moodwire.streams.embedded.runner import SavedAlerting
from tests.support import START

HOUR, DAY = 3600, 86_400
T0 = START.timestamp()
# Each scorer's scores for a negative, a neutral and a positive text. The second leans negative.
SCORERS = {
    "model": [Scores(0.85, 0.1, 0.05), Scores(0.1, 0.8, 0.1), Scores(0.05, 0.1, 0.85)],
    "harsh": [Scores(0.95, 0.05, 0.0), Scores(0.4, 0.55, 0.05), Scores(0.2, 0.2, 0.6)],
}


def when(time_s):
    return datetime.fromtimestamp(time_s, UTC)


class Stream:
    """Tweets about Acme, stretch after stretch. A text starts with its mood."""

    def __init__(self, seed=0, start_s=T0):
        self.rng, self.now, self.ids = random.Random(seed), start_s, itertools.count(seed * 10**7)

    def post(self, label, text=None, **fields):
        id = str(next(self.ids))
        post = Post(id, f"{label} {text or f'Acme item {id}'}", f"user{id}", when(self.now))
        for name, value in fields.items():
            setattr(post, name, value)
        return post

    def run(self, hours, negative=0.2, positive=None, per_minute=10, **fields):
        end, posts = self.now + hours * HOUR, []
        positive = 0.4 * (1 - negative) if positive is None else positive
        while (time_s := self.now + self.rng.expovariate(per_minute / 60)) < end:
            self.now = round(time_s, 2)
            (label,) = self.rng.choices(LABELS, (negative, 1 - negative - positive, positive))
            posts.append(self.post(label, **fields))
        self.now = end
        return posts

    def beside(self, hours, *arguments, **more):
        """The same, but the next stretch starts when this one does."""
        start_s, posts = self.now, self.run(hours, *arguments, **more)
        self.now = start_s
        return posts


class Hours(dict):
    """Tallies in memory."""

    def load(self, brand, first, end):
        return {hour: value for hour, value in self.items() if first <= hour < end}

    def save(self, brand, hours):
        self.update(hours)


def courses_in(votes, hours=None):
    """What the detector alone finds. With `hours`, it goes on from those tallies."""
    timeline = Timeline("Acme", Hours() if hours is None else hours)
    detector = Detector(timeline, lambda first, end: (), THRESHOLDS["normal"])
    detector.hear(votes)
    detector.count()
    courses = [course for retest in detector.test(math.inf, {}) for course in retest.courses]
    timeline.save()
    return courses


class Inbox(list):
    """A route that takes everything."""

    name, rules = "inbox", None
    send = list.append

    def wants(self, kind, brand):
        return True


class Desk:
    clock_error_s = 0  # The wall clock is ahead by this much.

    def __init__(self, folder, brands=None, now=T0, **policy):
        self.folder, self.now, self.scorer = folder, now, "model"
        self.store, self.inbox, self.lines = SqliteStore(folder), Inbox(), []
        self.queries, self.brands = SqliteQueries(folder), brands or Brands({"Acme": ""})
        self.rescore = policy.pop("rescore", self._rescore)
        self.policy = Policy(**{"routes": [self.inbox], "log": self.lines.append} | policy)
        self.restart()

    def restart(self):
        """As after a kill."""
        clock = Clock(lambda: self.now + self.clock_error_s, lambda: self.now)
        self.alerts = Alerter(self.store, self.queries, self.policy, clock)
        self.stored = SavedAlerting(self.store, self.alerts, self, self.brands)
        return self

    def follow(self, brands):
        self.brands = brands
        self.stored.follow(brands)

    def take(self, posts, at=None, ahead_s=0):
        """One batch, which comes `at` a time, or just after its last tweet.

        Its undated tweets are stamped by a clock that is `ahead_s` wrong, as a producer's may be.
        """
        self.now = max(self.now + 0.01, at or max(post.time_s for post in posts) + 1)
        items, results = [InContext(Post.of(post), received_s=self.now) for post in posts], []
        for item in items:
            stamp(item.tweet, when(round(self.now + ahead_s, 3)))
            results.append(result := Result.unscored(item))
            result.scores = self._rescore(f"{self.scorer} 1", [item], None)[item.tweet.id].scores
            result.label, result.model, result.model_version = result.scores.label, self.scorer, "1"
            self.brands.tag(result, item)
        self.store.write(items, results)
        self.stored.hear(results, [self.now] * len(results))

    def delete(self, posts):
        self.store.delete([DeletePost(post.id) for post in posts], self.stored.outdate)
        return self

    def feed(self, *sources, every=300):
        """Each source is its posts, or those and how many seconds late they come."""
        pairs = [source if isinstance(source, tuple) else (source, 0) for source in sources]
        due = [((p.time_s + late) // every + 1, p) for posts, late in pairs for p in posts]
        for turn, batch in itertools.groupby(sorted(due, key=lambda d: d[0]), lambda d: d[0]):
            self.take([post for _, post in batch], at=turn * every)
        return self.settle()

    def settle(self, seconds=30):
        self.now += seconds
        self.stored.backfill(60)
        self.stored.finish()
        return self

    def shifts(self):
        return self.queries.shifts(Selection())[::-1]

    @property
    def told(self):
        """The notices about shifts."""
        return [(n.event, n.shift.kind) for n in self.inbox if n.shift]

    @property
    def pages(self):
        return [n.shift for n in self.inbox if n.event == "detected"]

    def verdicts(self, results, find):
        found = {}
        for scorer in {result.scorer for result in results}:
            items = [InContext(Post.of(result)) for result in results if result.scorer == scorer]
            found |= self.rescore(scorer, items, find) or {}
        return found

    def _rescore(self, scorer, items, find):
        scores = SCORERS[scorer.split()[0]]
        return {i.tweet.id: Verdict(scores[LABELS.index(i.tweet.text.split()[0])]) for i in items}
