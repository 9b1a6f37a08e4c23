"""Two scorers at once: German goes to one that leans negative, and English to another."""

import pytest

from moodwire.model.serving.labeler import BatchLabeler
from moodwire.records import LABELS, InContext, Post, Verdict
from moodwire.streams.pipeline.labelling import Labelling
from tests.alerts.desk import HOUR, SCORERS, Desk, Stream


class German:
    name, version, slow = "harsh", "1", True

    def __init__(self):
        self.seen = []

    def begin(self, batch, find=None):
        self.seen += (texts := [item.tweet.text for item in batch])
        return lambda: [Verdict(SCORERS[self.name][LABELS.index(t.split()[0])]) for t in texts]


class English(German):
    name, slow = "model", False


class TwoLanguages(Desk):
    def __init__(self, folder):
        self.english, self.german = English(), German()
        self.read(de=self.german)
        super().__init__(folder, rescore=lambda *asked: self.labeler.rescore(*asked))

    def read(self, **scorers):
        scorers["en"] = self.english
        self.labeler = BatchLabeler({code: [scorer] for code, scorer in scorers.items()})

    def take(self, posts, at):
        self.now = max(self.now + 0.01, at)
        batch = [InContext(Post.of(post), received_s=self.now) for post in posts]
        items, results = Labelling(self.labeler)(batch, self.brands)
        self.store.write(items, results)
        self.stored.hear(results, [self.now] * len(results))

    def hours(self, stream, hours, english=(0.2, 4), german=(0.45, 2)):
        """Each language's negative share, and its tweets a minute."""
        posts = stream.beside(hours, english[0], per_minute=english[1], lang="en")
        foreign = stream.run(hours, german[0], per_minute=german[1], lang="de")
        for post in foreign:
            post.text += " schon wieder unterwegs"
        return self.feed(sorted(posts + foreign, key=lambda post: post.time_s), every=HOUR / 2)


@pytest.fixture
def desk(tmp_path):
    desk = TwoLanguages(tmp_path / "store")
    yield desk
    desk.store.close()


def test_more_tweets_in_the_gloomier_language_are_no_shift(desk):
    desk.hours(stream := Stream(), 6)
    assert desk.hours(stream, 3, english=(0.2, 1), german=(0.45, 5)).told == []


@pytest.mark.parametrize("crisis", [{"english": (0.6, 4)}, {"german": (0.95, 2)}])
def test_a_crisis_in_either_language_pages_once_and_ends(desk, crisis):
    desk.hours(stream := Stream(), 6).hours(stream, 2, **crisis).hours(stream, 3)
    assert desk.told == [("detected", "negative"), ("ended", "negative")]


def test_a_language_that_gets_a_model_takes_its_baseline_from_its_own_unscored_tweets(desk):
    desk.read()
    desk.hours(stream := Stream(), 6).read(de=desk.german)
    assert desk.hours(stream, 0.5, english=(0.2, 1), german=(0.95, 5)).told == [
        ("detected", "negative")
    ]
    assert all("unterwegs" in text for text in desk.german.seen)


@pytest.mark.parametrize(("share", "kinds"), [(0.95, ["negative"]), (0.45, [])])
def test_a_language_without_any_history_is_held_loosely_to_the_brands_mood(desk, share, kinds):
    desk.feed((stream := Stream()).run(6, 0.2, per_minute=4, lang="en"), every=HOUR / 2)
    assert desk.hours(stream, 1, german=(share, 2)).told == [("detected", k) for k in kinds]


def test_a_new_english_model_takes_its_baseline_from_english_tweets_alone(desk):
    desk.hours(stream := Stream(), 6).english.version = "2"
    assert desk.hours(stream, 1, english=(0.6, 4)).told == [("detected", "negative")]
    assert not any("unterwegs" in text for text in desk.english.seen)


@pytest.mark.parametrize("english", [(0.2, 1), (0.2, 4)])
def test_an_upgrade_that_scores_a_gloomier_language_is_no_shift(desk, english):
    desk.read()
    desk.hours(stream := Stream(), 6, english, german=(0.7, 8)).read(de=desk.german)
    assert desk.hours(stream, 3, english, german=(0.7, 8)).told == []
