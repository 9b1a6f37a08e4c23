"""Alerter, while and after the stored tweets or the new ones get another model's answers."""

from contextlib import closing

import pytest

from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.ports import Selection
from moodwire.records import LABELS, Change, InContext, Post, Verdict
from moodwire.streams.backfill.revisions import Relabelling, revise
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.streams.pipeline.windows import ContextBuilder
from tests.alerts.desk import HOUR, SCORERS, Desk, Stream
from tests.scripted import MOOD_ONLY, SCORER, MoodOnly


class Harsh(MoodOnly):
    """This model also sees that "zorp" is a complaint."""

    name = "harsh"

    def verdict(self, text, find):
        mood = "negative" if "zorp" in text else text.split()[0]
        return Verdict(SCORERS["harsh"][LABELS.index(mood)])


def labelling(scorer):
    return Labelling(BatchLabeler({"en": [scorer]}))


class Modelled(Desk):
    """Its tweets pass the windows and a scorer, and its brands are those of its catalogue."""

    def __init__(self, folder, names):
        self.labelling, self.windows = labelling(MOOD_ONLY), ContextBuilder(10**5, self._named)
        super().__init__(
            folder,
            Brands(dict.fromkeys(names, "")),
            rescore=lambda *asked: self.labelling.labeler.rescore(*asked),
        )
        self.catalogue = SqliteCatalogue(folder)
        self.catalogue.change([Change("brand", name, "") for name in names])

    def _named(self, entry):
        return self.brands.named_in_context(entry)

    def use(self, scorer):
        self.labelling = labelling(scorer)
        self.restart()

    def take(self, posts, at):
        self.now = max(self.now + 0.01, at)
        batch = [InContext(Post.of(post), received_s=self.now) for post in posts]
        for item in batch:
            item.tweet.lang = "en"
        self.windows.attach(batch)
        items, results = self.labelling(batch, self.brands)
        self.store.write(items, results)
        self.stored.hear(results, [self.now] * len(results))

    def relabel(self, scorer, meanwhile, head_start=0):
        """The runner hears of it only after `head_start` batches."""
        job = Relabelling(self.queries, self.catalogue, labelling(scorer))
        for n, batch in enumerate(list(self.queries.scan())):
            revise(batch, [job], self.queries)
            if n >= head_start:
                self.follow(Brands.of(self.catalogue.read()))
                self.settle()
                meanwhile()
        job.ask_for_recount()
        self.follow(Brands.of(self.catalogue.read()))
        return self.settle()


@pytest.fixture
def names():
    return ["Acme"]


@pytest.fixture
def desk(tmp_path, names):
    desk = Modelled(tmp_path / "store", names)
    with closing(desk.store), closing(desk.catalogue):
        yield desk


def talk(stream, hours, negative=0.4):
    """Five in six posts only have the word, or reply to one that does. None of those complains."""
    posts = stream.beside(hours, negative, per_minute=2)
    for post in stream.run(hours, 0, per_minute=5):
        post.text = post.text.lower()
        reply = stream.post("neutral", f"Quite so {post.id}", reply_to_id=post.id)
        reply.created_at = post.created_at
        posts += [post, reply]
    return sorted(posts, key=lambda post: post.time_s)


@pytest.mark.parametrize("names", [["Acme"], []])
def test_what_relabelling_turns_up_pages_nobody_and_the_next_crisis_does(desk):
    calm, veiled = (stream := Stream()).run(4), stream.run(1)
    for post in veiled[::2]:
        post.text += " zorp"
    assert desk.feed(calm, veiled, stream.run(6), every=HOUR).shifts() == []

    def late_post():
        desk.take([stream.post("neutral", created_at=veiled[9].created_at)], desk.now)

    desk.use(Harsh())
    desk.relabel(Harsh(), late_post)
    assert [(s.kind, s.live) for s in desk.shifts()] == [("negative", False)]
    assert desk.feed(stream.run(1)).told == []
    assert desk.feed(stream.run(0.5, 0.7)).told[0] == ("detected", "negative")


def test_a_model_that_begins_to_leave_out_other_meanings_raises_no_shift(desk):
    desk.feed(talk(stream := Stream(), 6), every=HOUR).use(SCORER)
    assert desk.feed(talk(stream, 3), every=900).shifts() == []
    assert desk.feed(talk(stream, 1, 0.95)).told[0] == ("detected", "negative")


def test_a_fallback_that_counts_other_meanings_again_is_no_surge_and_hides_none(desk):
    desk.use(SCORER)
    desk.feed(talk(stream := Stream(), 3.8), every=2 * HOUR).use(MOOD_ONLY)
    assert desk.feed(talk(stream, 2), every=1200).shifts() == []
    surge = [post for _ in range(5) for post in talk(Stream(_ + 1, stream.now), 0.2)]
    assert desk.feed(surge, every=1200).told == [("detected", "volume")]


@pytest.mark.parametrize("has_the_model", [True, False])
def test_relabelling_that_removes_most_of_a_brands_volume_pages_nobody(desk, has_the_model):
    desk.feed(talk(stream := Stream(), 6), every=HOUR)
    if has_the_model:
        desk.use(SCORER)
    desk.relabel(SCORER, lambda: desk.feed(talk(stream, 0.03), every=30), head_start=2)
    counts = desk.queries.count(Selection(brand="Acme"))
    assert counts.left_out["other meaning"] > 4 * counts.counted
    assert desk.feed(talk(stream, 0.5)).told == []
    desk.use(SCORER)
    desk.settle().feed(talk(stream, 0.1))
    if not has_the_model:  # It went on labelling with the earlier one.
        desk.relabel(SCORER, lambda: None)
    assert desk.feed(talk(stream, 1)).told == []
    surge = stream.run(0.5, 0.4, per_minute=12)  # no more than was usual before the relabelling
    assert [event for event, _ in desk.feed(surge).told] == ["detected"]
