"""From the corpus to the default model. Each stage keeps its result in the work folder."""

import functools
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from moodwire.model import evaluation, folder, training, vocabulary
from moodwire.model.distil import corpus as sets
from moodwire.model.distil.judgements import remembered
from moodwire.model.distil.lessons import echoes, lessons, swap_names
from moodwire.model.distil.lexicon import Lexicon, evened
from moodwire.model.distil.teacher import BASE, Teacher
from moodwire.model.examples import Examples
from moodwire.model.folder import Model
from moodwire.model.scorer import MHLSTMScorer
from moodwire.ports import Progress
from moodwire.records import LABELS, InContext, Post, fingerprint

_EMBEDDING, _HINTS = 200, 64
_TEACHER_LESSONS, _STUDENT_LESSONS = 3_000, 24_000
_LESSON_CERTAINTY = 0.95
# Odds for each class: away from its teacher's topics, the student says neutral a little too often.
_LEAN = [1.04, 1.0, 1.1]
# The teacher's judgements are already balanced, and validation is too small to rank epochs.
_BOTH = training.Plan(batch=256, balance=0, keep_best=False, dropout=0)
WORDS = replace(_BOTH, epochs=6, rate=4e-3, dropout=0.1, with_threads=0.08, hinting=2, muon=True)
THREADS = replace(_BOTH, epochs=1, rate=8e-4, with_threads=0.8, hinting=2)

Attach = Callable[[Sequence[InContext]], None]


def distil(data: Path, work: Path, size: int, attach: Attach, progress: Progress) -> Model:
    """`attach` gives a stream's tweets their threads."""
    corpus = sets.read_corpus(data)
    torch.manual_seed(0)
    neutral = [text for text, label in corpus.gold.items() if label == "neutral" and len(text) < 90]
    if not (work / "teacher" / "model.safetensors").exists():
        gold = corpus.gold | lessons(_TEACHER_LESSONS, neutral, seed=0)
        work.mkdir(parents=True, exist_ok=True)
        Teacher().fit(gold, work / "teacher", progress)
    teacher = functools.cache(lambda: Teacher(work / "teacher"))

    def judged(texts: list[str]) -> tuple[Tensor, Tensor]:
        rows = remembered(work / "judgements", texts, lambda part: teacher().judge(part), progress)
        return rows[:, : len(LABELS)].float().softmax(1), rows[:, len(LABELS) :]

    texts = corpus.texts + corpus.clauses
    random.Random(0).shuffle(texts)
    beliefs, meanings = judged(texts)
    taught = Examples.alone(texts, beliefs, evened(meanings, _HINTS))
    extras = _with_swapped_names(taught) + _lessons(neutral)
    held = [InContext(Post("", text)) for text in corpus.validation]

    def validate(model: Model) -> float:
        gold = list(corpus.validation.values())
        return evaluation.evaluate(MHLSTMScorer(model), held, gold).macro_recall.value

    first_stage = work / f"student-{size}"
    if not (first_stage / "card.json").exists():
        tokens = vocabulary.english_pieces(vocabulary.count_words(corpus.texts))
        pieces = tokens.pieces
        _, meanings = judged([piece.removeprefix("##") for piece in pieces])
        uses = torch.from_numpy(tokens.flat(corpus.texts)[0]).bincount(minlength=len(pieces))
        model = training.new_model(tokens, torch.zeros(len(pieces), _EMBEDDING), size)
        plain, lexicon = model.network.embed, Lexicon(pieces, meanings, uses, _EMBEDDING)
        model.network.set_submodule("embed", lexicon)
        training.fit(model, taught + extras, WORDS, validate, progress)
        plain.weight.data, model.network.embed = lexicon.weight, plain
        folder.save(model, first_stage)

    model, some = folder.load(first_stage), slice(len(texts) // 2)
    model.network.embed.requires_grad_(False)
    examples = Examples.alone(taught.texts[some], taught.beliefs[some], taught.hints[some]) + extras
    for stream in corpus.streams:
        examples += _real_threads(stream, taught, attach)
    training.fit(model, examples, THREADS, validate, progress)
    model.network.classify.bias.data += torch.tensor(_LEAN).log()
    model.scores = {"TweetEval validation macro recall": round(validate(model), 1)}
    model.data = [f"teacher: {BASE}", *(f"gold: {name}" for name in sets.GOLD)]
    model.data += [f"text: {Path(name).name}" for name in sets.TEXT]
    return model


def _with_swapped_names(taught: Examples) -> Examples:
    """Two copies of each text that names a brand, person or group, with others' names."""
    rng, texts = random.Random(0), taught.texts
    swapped = [(n, swap_names(text, rng)) for n, text in enumerate(texts) for _ in range(2)]
    rows, copies = zip(*((n, text) for n, text in swapped if text != texts[n]), strict=True)
    return _without_hints(copies, taught.beliefs[list(rows)])


def _without_hints(texts: Sequence[str], beliefs: Tensor) -> Examples:
    return Examples.alone(texts, beliefs, torch.zeros(len(texts), _HINTS))


def _lessons(neutral: list[str]) -> Examples:
    taught = lessons(_STUDENT_LESSONS, neutral, seed=1)
    beliefs = torch.full((len(taught), len(LABELS)), (1 - _LESSON_CERTAINTY) / 2)
    beliefs[range(len(taught)), [LABELS.index(t) for t in taught.values()]] = _LESSON_CERTAINTY
    # Alone an echo is neutral, but so narrowly that any thread decides.
    replies = echoes() * 50
    unleant = torch.tensor([0.30, 0.40, 0.30]) / torch.tensor(_LEAN)
    doubt = (unleant / unleant.sum()).expand(len(replies), -1)
    return _without_hints(list(taught), beliefs) + _without_hints(replies, doubt)


def _real_threads(stream: Sequence[Post], taught: Examples, attach: Attach) -> Examples:
    """The stream's tweets that the teacher judged, each wording once, in their real threads."""
    rows = {fingerprint(text): n for n, text in enumerate(taught.texts)}
    judged = [(t, n) for t in stream if (n := rows.pop(fingerprint(t.text), None)) is not None]
    items = [InContext(tweet) for tweet, _ in judged]
    attach(items)
    examples = Examples.of(items, [None] * len(items))
    places = [n for _, n in judged]
    examples.beliefs, examples.hints = taught.beliefs[places], taught.hints[places]
    return examples
