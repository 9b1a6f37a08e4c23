"""From the corpus to the default model. Each stage keeps its result in the work folder."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from msgspec import structs
from torch import Tensor

from moodwire.model import folder
from moodwire.model.folder import INTENT, MOOD, OWN_INTENT, OWN_MOOD, Model, Shape
from moodwire.model.network import MHLSTM
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.text import MARKERS, MENTION, prepare
from moodwire.model.tokens import Tokens
from moodwire.model.training import evaluation, fitting, vocabulary
from moodwire.model.training.distil import material, teacher, transfer
from moodwire.model.training.distil.corpus import (
    GOLD,
    GOLD_TARGETS,
    TOPICS,
    Corpus,
    Passage,
)
from moodwire.model.training.distil.names import BRANDS, MOODS, ProperNames
from moodwire.model.training.examples import Examples
from moodwire.model.training.vocabulary import Lexicon
from moodwire.ports import Progress
from moodwire.records import InContext

_EMBEDDING, _ATTENTION, _TARGET, _SENSE = 200, 32, 64, 32
_WRITTEN_TIMES = 2  # each written post is shown so often, since its kind is scarce
# The teacher's judgements are already balanced, and validation is too small to rank epochs.
WORDS = fitting.Plan(
    epochs=4,
    batch=256,
    rate=4e-3,
    dropout=0.1,
    balance=0,
    with_threads=0.1,
    hinting=2,
    muon=True,
    keep_best=False,
)
POLISH = replace(WORDS, epochs=1, rate=5e-4, dropout=0.05, with_threads=0.4, hinting=0, muon=False)
_DRILL_TIMES, _POLISHED = 4, 0.4  # the second is the share of the real posts that come again
# The odds of a mention's answers are multiplied by these, found on the halves for choosing.
_MOOD_LEAN = 1.1, 1.0, 0.9
_INTENT_LEAN = 3.0, 3.0, 1.2, 1.1, 2.0, 1.0, 1.0, 1.1, 0.7
_MARGIN = 1.0  # since to lose a true mention is worse than to count a false one

Validate = Callable[[Model], float]


def distil(data: Path, work: Path, start: int | Model, progress: Progress) -> Model:
    """`start` is a trained model, or the size of each of a new one's LSTMs."""
    corpus, teaching = Corpus(data), teacher.Teaching(work, progress)
    teaching.train(corpus)
    name = start.version if isinstance(start, Model) else start
    return student(corpus, teaching, work / f"student-{name}", start, progress)


def student(
    corpus: Corpus,
    teaching: teacher.Teaching,
    first_stage: Path,
    start: int | Model,
    progress: Progress,
) -> Model:
    """The folder `first_stage` keeps the student as it is before it is polished."""
    read, written = corpus.labelled("broad") + corpus.labelled("doubtful"), corpus.written()
    texts = transfer.transfer_set(corpus, read)
    words = vocabulary.count_words(passage.text for passage in read + written + texts)
    tokens = start.tokens if isinstance(start, Model) else vocabulary.english_pieces(words)
    tokens = Tokens.of([*tokens.pieces, *MARKERS])
    everyday = (
        material.everyday_words(read + written, teaching.common_words()) & tokens.vocabulary.keys()
    )
    pieces = {tokens.vocabulary[word] for word in everyday}

    def examples_of(labelled: list[Passage], texts: list[Passage], last: bool) -> Examples:
        return material.examples(labelled, texts, teaching.judge(texts), tokens, pieces, last)

    held = [row for row in corpus.read("labelled/tweeteval") if row.split == "validation"]

    def validate(model: Model) -> float:
        items, gold = list(map(InContext, held)), [row.label for row in held if row.label]
        return evaluation.evaluate(MHLSTMScorer(model), items, gold).macro_recall.value

    torch.manual_seed(0)
    if not (first_stage / "card.json").exists():
        examples = examples_of(read + written * _WRITTEN_TIMES, texts, last=False)
        model = _blank(tokens, start)
        assert model.network.meaning
        model.network.meaning.everyday[sorted(pieces)] = 1
        if isinstance(start, Model):
            model.network.embed.requires_grad_(False)  # or rare words learn their posts by heart
            fitting.fit(model, examples, WORDS, validate, progress)
        else:
            _fit_with_lexicon(model, teaching, examples, validate, progress)
        names = ProperNames(passage.text for passage in read + texts).first_names()
        folder.save(with_names_alike(model, [n for n in names if n not in everyday]), first_stage)

    brands = [name for name in BRANDS if name.isalnum() and name not in everyday]
    model = with_stretched_moods(with_names_alike(folder.load(first_stage), brands))
    model.network.embed.requires_grad_(False)
    written += corpus.written("drills") * _DRILL_TIMES
    rng = random.Random(0)
    read = [passage for passage in read if passage.above or rng.random() < _POLISHED]
    texts = [passage for passage in texts if passage.label or rng.random() < _POLISHED]
    fitting.fit(model, examples_of(read + written, texts, last=True), POLISH, validate, progress)
    _lean(model.network)
    model.scores = {"TweetEval validation macro recall": round(validate(model), 1)}
    model.data = [f"start: {start.version}"] if isinstance(start, Model) else []
    model.data += [f"teacher: {teacher.BASE}", "labels: model-labelled and model-written posts"]
    model.data += [f"gold: {Path(name).name}" for name in (*GOLD, TOPICS, *GOLD_TARGETS)]
    model.data += [f"text: {Path(name).name}" for name in (*transfer.BRAND_TALK, *transfer.TEXT)]
    return model


@torch.no_grad()
def _lean(network: MHLSTM) -> None:
    assert network.target
    assert network.meaning
    for columns, odds in (MOOD, _MOOD_LEAN), (INTENT, _INTENT_LEAN):
        network.classify.bias[columns] += torch.tensor(odds).log()
    for columns, odds in (OWN_MOOD, _MOOD_LEAN), (OWN_INTENT, _INTENT_LEAN):
        network.target.verdict.bias[columns] += torch.tensor(odds).log()
    network.meaning.margin.fill_(_MARGIN)


def _blank(tokens: Tokens, start: int | Model) -> Model:
    """A student with all the heads. It takes over each of a start's weights, as far as it goes."""
    if isinstance(start, int):
        shape = Shape(len(tokens), _EMBEDDING, start, _ATTENTION, 1, _TARGET, start, _SENSE)
        return Model(MHLSTM(shape), tokens)
    old = start.shape
    shape = structs.replace(old, vocabulary=len(tokens), target=old.target or _TARGET, sense=_SENSE)
    return Model(_grown(start.network, shape), tokens)


def _grown(old: MHLSTM, shape: Shape) -> MHLSTM:
    network = MHLSTM(shape)
    weights = network.state_dict()
    for name, weight in old.state_dict().items():
        weights[name][: len(weight)] = weight
    return network.eval()


def _fit_with_lexicon(
    model: Model,
    teaching: teacher.Teaching,
    examples: Examples,
    validate: Validate,
    progress: Progress,
) -> None:
    pieces = model.tokens.pieces
    meanings = teaching.judge([Passage(piece.removeprefix("##")) for piece in pieces]).states
    uses = torch.from_numpy(model.tokens.flat(examples.texts)[0]).bincount(minlength=len(pieces))
    plain, lexicon = model.network.embed, Lexicon(pieces, meanings, uses, _EMBEDDING)
    model.network.set_submodule("embed", lexicon)
    fitting.fit(model, examples, WORDS, validate, progress)
    plain.weight.data, model.network.embed = lexicon.weight, plain


def with_names_alike(model: Model, names: Sequence[str]) -> Model:
    """A copy where each name is one piece, with the mean embedding of known ones and "@user"."""
    ids = model.tokens.vocabulary
    known = [ids[name] for name in (MENTION, *names) if name in ids]
    return _with_pieces(model, names, model.network.embed.weight[known].mean(0))


def with_stretched_moods(model: Model) -> Model:
    """A copy that reads "baad" as "bad", since that is how "baaaad" is prepared."""
    ids = model.tokens.vocabulary
    spellings = {
        prepare(word[: vowel.end()] + vowel[0] * 2 + word[vowel.end() :]): ids[word]
        for word in sorted(MOODS & ids.keys())
        for vowel in re.finditer("[aeiou]", word)
    }
    new = {word: id for word, id in spellings.items() if word not in ids and word.isalpha()}
    return _with_pieces(model, list(new), model.network.embed.weight[list(new.values())])


def _with_pieces(model: Model, pieces: Sequence[str], embeddings: Tensor) -> Model:
    tokens = Tokens.of([*model.tokens.pieces, *pieces])
    network = _grown(model.network, structs.replace(model.shape, vocabulary=len(tokens)))
    network.embed.weight.data[[tokens.vocabulary[p] for p in pieces]] = embeddings.detach()
    return replace(model, network=network, tokens=tokens, version="unsaved")
