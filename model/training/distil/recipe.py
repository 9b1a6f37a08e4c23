"""From the corpus to the default model. Each stage keeps its result in the work folder."""

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from msgspec import structs
from torch import nn

from moodwire.model import folder
from moodwire.model.folder import Model
from moodwire.model.network import MHLSTM
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.text import MENTION
from moodwire.model.tokens import Tokens
from moodwire.model.training import evaluation, fitting, vocabulary
from moodwire.model.training.distil import corpus as sets
from moodwire.model.training.distil import material
from moodwire.model.training.distil.corpus import Passage
from moodwire.model.training.distil.names import ProperNames
from moodwire.model.training.distil.teacher import BASE, Teaching, short_tweets
from moodwire.model.training.examples import Examples
from moodwire.model.training.vocabulary import Lexicon
from moodwire.ports import Progress
from moodwire.records import InContext, Post

log = logging.getLogger(__name__)

_EMBEDDING = 200
# The teacher's judgements are already balanced, and validation is too small to rank epochs.
_BOTH = fitting.Plan(
    batch=256, balance=0, keep_best=False, dropout=0, hinting=2, adjustment_penalty=0.1
)
NEW_WORDS = replace(_BOTH, epochs=6, rate=4e-3, dropout=0.1, with_threads=0.08, muon=True)
WORDS = replace(NEW_WORDS, epochs=3, rate=1e-3, dropout=0.05)
THREADS = replace(_BOTH, epochs=1, rate=8e-4, with_threads=0.8, hinting=0)
TARGETS = replace(_BOTH, epochs=1, rate=3e-3, with_threads=0, hinting=0, adjustment_penalty=0.05)
_ECHOES = 2000  # more of them, where the threads are taught


def with_names_alike(model: Model, names: Sequence[str]) -> Model:
    """A copy where each name is one piece, with the mean embedding of known ones and "@user"."""
    tokens, old = Tokens.of([*model.tokens.pieces, *names]), model.network
    known = old.embed.weight.detach()
    rows = torch.tensor([tokens.vocabulary[name] for name in names])
    table = torch.cat([known, known.new_empty(len(tokens.vocabulary) - len(known), known.size(1))])
    table[rows] = known[[tokens.vocabulary[MENTION], *rows[rows < len(known)].tolist()]].mean(0)
    network = MHLSTM(structs.replace(old.shape, vocabulary=len(table)))
    network.load_state_dict(old.state_dict() | {"embed.weight": table})
    return replace(model, network=network.eval(), tokens=tokens, version="unsaved")


def distil(
    data: Path, work: Path, start: int | Model, attach: material.Attach, progress: Progress
) -> Model:
    """`start` is a trained model, or a new one's size. `attach` gives tweets their threads."""
    corpus = sets.read_corpus(data)
    teaching = Teaching(corpus, work, progress)
    teaching.train()
    for measure, score in teaching.validate().items():
        log.info("the teacher's %s: %.1f", measure, score)
    name = start.version if isinstance(start, Model) else start
    return student(corpus, teaching, work / f"student-{name}", start, attach, progress)


def student(
    corpus: sets.Corpus,
    teaching: Teaching,
    first_stage: Path,
    start: int | Model,
    attach: material.Attach,
    progress: Progress,
) -> Model:
    """The folder `first_stage` keeps the student as it is before it learns the threads."""
    torch.manual_seed(0)
    taught = material.judged(corpus.queue, teaching, start if isinstance(start, Model) else None)
    shown = taught + material.extras(taught, short_tweets(corpus, "neutral"))
    held = [InContext(Post("", passage.readings[0])) for passage in corpus.validation]
    gold = [passage.label for passage in corpus.validation if passage.label]

    def validate(model: Model) -> float:
        return evaluation.evaluate(MHLSTMScorer(model), held, gold).macro_recall.value

    if not (first_stage / "card.json").exists():
        if isinstance(start, Model):
            model = replace(start) if start.network.target else fitting.with_target_head(start)
        else:
            model = _new_student(corpus, teaching, shown, start, validate, progress)
        model.network.embed.requires_grad_(False)  # or rare words learn their few tweets by heart
        fitting.fit(model, shown, WORDS, validate, progress)
        model = with_names_alike(model, ProperNames(corpus.texts).first_names())
        folder.save(model, first_stage)

    model = folder.load(first_stage)
    network, head = model.network, model.network.target
    assert head
    _train_only(network, network.threads, network.classify)  # or the targets' labels grow worse
    half = random.Random(0).sample(range(len(shown.texts)), len(shown.texts) // 2)
    examples = material.some(shown, half)
    for stream in corpus.streams:
        examples += material.real_threads(stream, taught, attach)
    examples += material.echoes(_ECHOES, random.Random(0))
    fitting.fit(model, examples, THREADS, validate, progress)
    network.classify.bias.data += torch.tensor(material.LEAN).log()
    _train_only(network, head)
    marked = material.some(shown, shown.verdicts.any(1).nonzero().flatten().tolist())
    fitting.fit(model, marked, TARGETS, validate, progress)
    model.scores = {"TweetEval validation macro recall": round(validate(model), 1)}
    gold_sets = *sets.GOLD, Path(sets.TOPICS).name, *sets.GOLD_TARGETS
    model.data = [f"start: {start.version}"] if isinstance(start, Model) else []
    model.data += [f"teacher: {BASE}", *(f"gold: {name}" for name in gold_sets)]
    model.data += [f"text: {Path(name).name}" for name in sets.TEXT]
    return model


def _train_only(network: nn.Module, *parts: nn.Module) -> None:
    network.requires_grad_(False)
    for part in parts:
        part.requires_grad_(True)


def _new_student(
    corpus: sets.Corpus,
    teaching: Teaching,
    examples: Examples,
    size: int,
    validate: Callable[[Model], float],
    progress: Progress,
) -> Model:
    english = vocabulary.english_pieces(vocabulary.count_words(corpus.texts))
    blank = fitting.new_model(english, torch.zeros(len(english.pieces), _EMBEDDING), size)
    model = fitting.with_target_head(blank)
    pieces = model.tokens.pieces
    meanings = teaching.judge([Passage((piece.removeprefix("##"),)) for piece in pieces]).meanings
    uses = torch.from_numpy(model.tokens.flat(examples.texts)[0]).bincount(minlength=len(pieces))
    plain, lexicon = model.network.embed, Lexicon(pieces, meanings, uses, _EMBEDDING)
    model.network.set_submodule("embed", lexicon)
    fitting.fit(model, examples, NEW_WORDS, validate, progress)
    plain.weight.data, model.network.embed = lexicon.weight, plain
    return model
