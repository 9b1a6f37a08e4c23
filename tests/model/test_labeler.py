import pytest
from prometheus_client import REGISTRY

import moodwire
from moodwire.model.serving.labeler import RETRY_AFTER_S, BatchLabeler
from moodwire.model.serving.vader import VaderScorer, capped
from moodwire.ports import Scorer
from moodwire.records import InContext, Post, Scores, Verdict
from moodwire.text.wording import EMOJI
from tests.support import alone

BATCH = [alone("I love it")] * 100


class Limited(Scorer):
    """A scorer that runs out of memory above a batch size."""

    version = "1"

    def __init__(self, name, most):
        self.name, self.most, self.calls = name, most, 0

    def score(self, batch):
        self.calls += 1
        if len(batch) > self.most:
            raise MemoryError
        return [Scores(1, 0, 0)] * len(batch)

    def begin(self, batch, find):
        return lambda: list(map(Verdict, self.score(batch)))


def labeler_of(gpu, cpu, clock=lambda: 0.0):
    return BatchLabeler({"en": [gpu, cpu, VaderScorer()]}, clock)


def fallbacks(to):
    return REGISTRY.get_sample_value("moodwire_fallbacks_total", {"to": to})


@pytest.mark.parametrize(
    ("gpu_most", "cpu_most", "scorer", "counted"),
    [(30, 100, "cuda", (0, 0)), (0, 100, "cpu", (100, 0)), (0, 0, "vader", (0, 100))],
)
@pytest.mark.parametrize(
    "label", [BatchLabeler.__call__, lambda *given: BatchLabeler.begin(*given)()]
)
def test_a_smaller_batch_then_the_cpu_then_vader(gpu_most, cpu_most, scorer, counted, label):
    before = fallbacks("cpu"), fallbacks("vader")
    results = label(labeler_of(Limited("cuda", gpu_most), Limited("cpu", cpu_most)), BATCH)
    assert [result.model for result in results] == [scorer] * 100
    assert (fallbacks("cpu") - before[0], fallbacks("vader") - before[1]) == counted


@pytest.mark.parametrize("failing", ["at the start", "at the end"])
def test_a_begun_batch_that_fails_is_logged_without_its_text_and_scored_again(failing, caplog):
    def fail(*_):
        raise ValueError("cannot read 'I love it'")

    def begin_badly(*_):
        del gpu.begin
        return fail() if failing == "at the start" else fail

    gpu = Limited("cuda", 100)
    gpu.begin = begin_badly
    results = labeler_of(gpu, Limited("cpu", 100)).begin(BATCH)()
    assert [result.model for result in results] == ["cuda"] * 100
    assert caplog.messages == ["the model failed on cuda, so the batch is tried again: ValueError"]


def test_a_failed_model_rests_and_is_tried_again():
    gpu, now = Limited("cuda", 0), [0.0]
    labeler = labeler_of(gpu, Limited("cpu", 0), lambda: now[0])
    labeler(BATCH)
    gpu.most = 100
    assert labeler(BATCH)[0].model == "vader"
    now[0] = RETRY_AFTER_S
    assert labeler(BATCH)[0].model == "cuda"


def test_another_language_is_not_called_neutral():
    batch = [alone("Qué horror", lang="es"), alone("good", lang="en-gb"), alone("😡", lang="und")]
    spanish, english, emoji = BatchLabeler.load("vader")(batch)
    assert (spanish.label, spanish.scores, spanish.model) == (None, None, None)
    assert spanish.reason == "no model reads es"
    assert english.label == "positive"
    assert emoji.label is not None


@pytest.mark.parametrize("model", ["default", "vader"])
def test_2000_emoji_are_scored_like_a_few_and_so_is_the_next_tweet(model):
    flood, following = BatchLabeler.load(model)([alone("😭" * 2000), alone("I love it")])
    assert (flood.label, following.label) == ("negative", "positive")


@pytest.mark.parametrize(
    ("text", "label"),
    [("I love it", "positive"), ("I don’t like it", "negative"), ("It is a kettle", "neutral")],
)
def test_vader_gives_scores_that_agree_with_its_label(text, label):
    (scores,) = VaderScorer().score([alone(text)])
    assert scores.label == label
    assert scores.negative + scores.neutral + scores.positive == pytest.approx(1)


def test_vaders_input_is_capped_and_keeps_its_words():
    text = capped("😡" * 2000 + " awful")
    assert len(EMOJI.findall(text)) == 20
    assert text.endswith("awful")
    assert len(capped("word " * 6000)) < 1100


def test_only_a_scorer_that_takes_over_with_another_model_is_a_fallback():
    def fell_back(*scorers):
        labeler = BatchLabeler({"en": [*scorers, VaderScorer()]})
        return [labeler.fell_back(r) for r in labeler([BATCH[0], alone("Qué horror", lang="es")])]

    assert fell_back() == [False, False]
    assert fell_back(Limited("network", 0), Limited("network", 1)) == [False, False]
    assert fell_back(Limited("network", 0)) == [True, False]


def test_stored_posts_go_to_their_own_scorer_and_a_slow_one_gets_only_a_sample():
    quick, slow = Limited("quick", 1000), Limited("slow", 1000)
    slow.slow = True
    labeler = BatchLabeler.load("vader", {"es": quick, "de": slow})
    spanish, german = (
        [InContext(Post(f"{code}{n}", text, lang=code)) for n in range(500)]
        for code, text in [("es", "Qué horror"), ("de", "Schon wieder kaputt")]
    )
    results = labeler(spanish + german)
    assert list(labeler.verdicts(results, lambda _: {})) == [item.tweet.id for item in spanish]
    assert slow.calls == 1
    assert len(labeler.rescore("quick 1", spanish + german, None)) == 500
    assert list(labeler.rescore("slow 1", spanish + german, None)) == [
        item.tweet.id for item in german[::3]
    ]
    assert labeler.rescore("quick 2", spanish, None) is None


GLOOMY = Limited("gloomy", 100)


@pytest.mark.parametrize("given", [GLOOMY, f"{__name__}:GLOOMY"])
def test_a_scorer_from_outside_is_given_as_an_object_or_by_its_import_path(given):
    (result,) = moodwire.Labeler(model="vader", languages={"de": given}).label(
        ["Das ist ganz wunderbar"]
    )
    assert (result.label, result.scorer) == ("negative", "gloomy 1")
