"""What the student is shown: the teacher's judgements, variations, and synthetic examples."""

import random
import re
from collections.abc import Callable, Sequence

import torch
from msgspec import structs
from torch import Tensor
from torch.nn.functional import normalize

from moodwire.model.folder import Model
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.text import MARKER, OTHER, TARGET, prepare
from moodwire.model.training.distil import synthetic
from moodwire.model.training.distil.corpus import Passage, join
from moodwire.model.training.distil.names import MOODS
from moodwire.model.training.distil.teacher import Teaching
from moodwire.model.training.examples import Examples
from moodwire.model.training.vocabulary import evened
from moodwire.records import LABELS, InContext, Label, Post
from moodwire.text.wording import fingerprint

# Odds for each class: away from its teacher's topics, the student says neutral a little too often.
LEAN = [1.04, 1.0, 1.1]
# The raters of the targeted sets call a target positive more readily than others do.
_TARGET_LEAN = [1.0, 1.1, 0.6]
# A tweet to a brand is mostly about it, so the brand's label moves this far towards the tweet's.
_ADDRESSED = 0.6
_EARLIER = 0.5
_HINTS = 64
# How many of each are made for every judged text.
_SYNTHETIC, _TARGET_SYNTHETIC, _ECHOES, _JOINED, _FILLED = 0.07, 0.13, 0.012, 0.045, 0.08
_UNWATCHED = 0.3  # of the texts with several targets
_STRETCHED = 0.15  # of the texts are tried; few change
_REVIEWED = re.compile(
    r"\b(this|that) (place|restaurant|company|store|shop|hotel|location|business|app|laptop"
    r"|computer|phone|product|car|game)\b",
    re.IGNORECASE,
)
_VOWEL = re.compile("[aeiou]")
_SYNTHETIC_CERTAINTY = 0.95
_CLEAR = 0.7  # a text is joined to another if the teacher is this sure of its target's label
_LONGEST_JOINED = 16  # words

Attach = Callable[[Sequence[InContext]], None]


def judged(queue: Sequence[Passage], teaching: Teaching, earlier: Model | None = None) -> Examples:
    """The teacher's judgements, mixed with an `earlier` student's, since two err less than one."""
    texts = [reading for passage in queue for reading in passage.readings]
    beliefs, verdicts, meanings = teaching.judge(queue)
    if earlier:
        rng = random.Random(0)
        items = [InContext(Post("", synthetic.fill_markers(text, rng))) for text in texts]
        scores = torch.tensor(list(map(structs.astuple, MHLSTMScorer(earlier).score(items))))
        beliefs = beliefs.lerp(normalize(scores / torch.tensor(LEAN), p=1), _EARLIER)
    verdicts = normalize(verdicts * torch.tensor(_TARGET_LEAN), p=1)
    addressed = torch.tensor([text.startswith(TARGET) and OTHER not in text for text in texts])
    verdicts = verdicts.lerp(beliefs, _ADDRESSED * addressed.unsqueeze(1))
    marked = torch.tensor([TARGET in text for text in texts]).unsqueeze(1)
    return Examples.alone(texts, beliefs, evened(meanings, _HINTS), verdicts * marked)


def extras(taught: Examples, neutral_tweets: Sequence[str]) -> Examples:
    """The examples that are made without asking the teacher again."""
    rng, count = random.Random(0), len(taught.texts)
    plain = synthetic.plain_examples(int(count * _SYNTHETIC), neutral_tweets, seed=1)
    passages = [Passage((text,), label) for text, label in plain.items()]
    passages += synthetic.target_examples(
        int(count * _TARGET_SYNTHETIC), neutral_tweets, _complaints(taught), seed=1
    )
    made = _from_synthetic(passages) + echoes(int(count * _ECHOES), rng) + _joined(taught, rng)
    varied = _swapped(taught, rng) + _filled(taught + made, rng) + _stretched(taught, rng)
    return made + varied + _reviews(taught) + _unwatched(taught + made, rng)


def _complaints(taught: Examples) -> list[str]:
    """Short texts that blame whom they open with, without that name."""
    rows = (taught.verdicts[:, LABELS.index("negative")] > _CLEAR).nonzero().flatten().tolist()
    texts = (taught.texts[n].removeprefix(TARGET) for n in rows)
    return [t.strip() for t in texts if not MARKER.search(t) and t.count(" ") < 2 * _LONGEST_JOINED]


def some(taught: Examples, rows: list[int]) -> Examples:
    texts = [taught.texts[n] for n in rows]
    return Examples.alone(texts, taught.beliefs[rows], taught.hints[rows], taught.verdicts[rows])


def real_threads(stream: Sequence[Post], taught: Examples, attach: Attach) -> Examples:
    """The stream's tweets that the teacher judged unmarked, each once, in their real threads."""
    rows = {fingerprint(text): n for n, text in enumerate(taught.texts) if TARGET not in text}
    known = [(t, n) for t in stream if (n := rows.pop(fingerprint(t.text), None)) is not None]
    examples = some(taught, [n for _, n in known])
    if items := [InContext(tweet) for tweet, _ in known]:
        attach(items)
        examples.threads = Examples.of(items, [None] * len(items)).threads
    return examples


def _without_hints(
    texts: Sequence[str], beliefs: Tensor, verdicts: Tensor | None = None
) -> Examples:
    return Examples.alone(texts, beliefs, torch.zeros(len(texts), _HINTS), verdicts)


def _from_synthetic(passages: Sequence[Passage]) -> Examples:
    def beliefs(labels: Sequence[Label | None]) -> Tensor:
        doubt = (1 - _SYNTHETIC_CERTAINTY) / 2
        rows = [[_SYNTHETIC_CERTAINTY if label == n else doubt for n in LABELS] for label in labels]
        known = torch.tensor([label is not None for label in labels])
        return torch.tensor(rows).view(-1, len(LABELS)) * known.unsqueeze(1)

    return _without_hints(
        [reading for passage in passages for reading in passage.readings],
        beliefs([passage.label for passage in passages for _ in passage.readings]),
        beliefs([verdict for passage in passages for verdict in passage.verdicts or [None]]),
    )


def echoes(count: int, rng: random.Random) -> Examples:
    """Replies such as "same here". They are neutral by so little that any thread decides."""
    unleant = torch.tensor([0.30, 0.40, 0.30]) / torch.tensor(LEAN)
    doubt = (unleant / unleant.sum()).expand(count, -1)
    return _without_hints(rng.choices(synthetic.echoes(), k=count), doubt)


def _swapped(taught: Examples, rng: random.Random) -> Examples:
    """Two copies of each text that names a brand, person or group, with others' names."""
    texts = taught.texts
    copies = [
        (n, synthetic.swap_names(text, rng)) for n, text in enumerate(texts) for _ in range(2)
    ]
    return _changed(taught, [(n, text) for n, text in copies if text != texts[n]])


def _filled(taught: Examples, rng: random.Random) -> Examples:
    """Marked texts with any names in them. The teacher saw none, so none gets a mood."""
    marked = [n for n, text in enumerate(taught.texts) if TARGET in text]
    rows = rng.sample(marked, min(len(marked), int(len(taught.texts) * _FILLED)))
    texts = [synthetic.fill_markers(taught.texts[n], rng) for n in rows]
    return _without_hints(texts, taught.beliefs[rows])


def _reviews(taught: Examples) -> Examples:
    """Plain texts about "this place" or the like, with a target there that has the text's label."""
    rows = [n for n, t in enumerate(taught.texts) if _REVIEWED.search(t) and not MARKER.search(t)]
    texts = [_REVIEWED.sub(TARGET, taught.texts[n]) for n in rows]
    return _without_hints(texts, taught.beliefs[rows], taught.beliefs[rows])


def _stretched(taught: Examples, rng: random.Random) -> Examples:
    """Texts again with a vowel drawn out in each word of mood, which may then be spelt oddly."""

    def stretch(word: re.Match[str]) -> str:
        return _VOWEL.sub(r"\g<0>" * 3, word[0], count=1) if word[0] in MOODS else word[0]

    rows = rng.sample(range(len(taught.texts)), int(len(taught.texts) * _STRETCHED))
    copies = [(n, re.sub("[a-z]+", stretch, taught.texts[n])) for n in rows]
    return _changed(taught, [(n, t) for n, t in copies if prepare(t) != prepare(taught.texts[n])])


def _changed(taught: Examples, copies: Sequence[tuple[int, str]]) -> Examples:
    """Each text with the labels of the row that it was made from."""
    rows = [n for n, _ in copies]
    return _without_hints([t for _, t in copies], taught.beliefs[rows], taught.verdicts[rows])


def _unwatched(shown: Examples, rng: random.Random) -> Examples:
    """Texts again with a name for each other brand, since a user need not watch the rival."""
    rows = [n for n, text in enumerate(shown.texts) if OTHER in text and rng.random() < _UNWATCHED]
    other = re.compile(OTHER)
    return _changed(shown, [(n, synthetic.fill_markers(shown.texts[n], rng, other)) for n in rows])


def _joined(taught: Examples, rng: random.Random) -> Examples:
    """Pairs of short texts with one target each. Each target keeps its label; the pair has none."""
    certainties, labels = taught.verdicts.max(1)
    short: dict[int, list[int]] = {}
    for n in (certainties > _CLEAR).nonzero().flatten().tolist():
        if OTHER not in taught.texts[n] and taught.texts[n].count(" ") < _LONGEST_JOINED:
            short.setdefault(int(labels[n]), []).append(n)
    texts: list[str] = []
    rows: list[int] = []
    for _ in range(int(len(taught.texts) * _JOINED) if short else 0):
        first, second = (rng.choice(alike) for alike in rng.choices(list(short.values()), k=2))
        texts += join(taught.texts[first], taught.texts[second], rng)
        rows += first, second
    return _without_hints(texts, torch.zeros(len(texts), len(LABELS)), taught.verdicts[rows])
