"""From the corpus to a shipped model. Each stage keeps its result in the work folder."""

import dataclasses
import re
from collections.abc import Collection
from pathlib import Path

import torch
from msgspec import structs
from torch import Tensor

from moodwire.model.folder import INTENT, MOOD, OWN_INTENT, OWN_MOOD, POST, Model, Shape
from moodwire.model.network import MHLSTM
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.text import MARKERS, prepare
from moodwire.model.tokens import Tokens
from moodwire.model.training import evaluation, fitting
from moodwire.model.training.distil import material, teacher
from moodwire.model.training.distil.corpus import Passage
from moodwire.model.training.distil.lexicon import Lexicon
from moodwire.model.training.distil.names import BRANDS, MOODS
from moodwire.model.training.distil.syllabus import English
from moodwire.model.training.examples import Examples
from moodwire.ports import Progress
from moodwire.records import InContext

_EMBEDDING, _ATTENTION, _TARGET, _SENSE = 200, 32, 64, 32
# The teacher's judgements are already balanced, and validation is too small to rank epochs.
PLAN = fitting.Plan(
    batch=256,
    rate=4e-3,
    dropout=0.1,
    balance=0,
    with_threads=0.2,
    hinting=2,
    muon=True,
    keep_best=False,
)
_MARGIN = 1.0  # since to lose a true mention is worse than to count a false one


def distil(syllabus: English, work: Path, start: int | Model, progress: Progress) -> Model:
    """`start` is a trained model, or the size of each of a new one's LSTMs."""
    teaching = teacher.Teaching(syllabus.teacher, work, progress)
    teaching.train(syllabus.first_round, syllabus.last_round)
    name = start.version if isinstance(start, Model) else start
    checkpoint = teaching.folder / f"student-{name}.checkpoint"
    return student(syllabus, teaching, checkpoint, start, progress)


def student(
    syllabus: English,
    teaching: teacher.Teaching,
    checkpoint: Path,
    start: int | Model,
    progress: Progress,
) -> Model:
    read, written, texts, repeated = reading = syllabus.reading()
    every = [passage.text for passage in read + written + texts]
    known = start.tokens if isinstance(start, Model) else syllabus.pieces(every)
    everyday = syllabus.everyday(reading) & known.vocabulary.keys()
    first_names = syllabus.first_names([passage.text for passage in read + texts])
    aliases = _aliases(known, first_names, everyday)
    tokens = Tokens.of([*known.pieces, *MARKERS, *aliases.values(), *aliases], known.keeps_accents)
    pieces = {tokens.vocabulary[word] for word in everyday}

    texts = syllabus.balanced(texts)
    judged = teaching.judge(read + repeated + texts)
    examples = material.examples(read, repeated, texts, judged, tokens, pieces)
    held = syllabus.held_out()

    def validate(model: Model) -> float:
        items, gold = list(map(InContext, held)), [row.label for row in held if row.label]
        return evaluation.evaluate(MHLSTMScorer(model), items, gold).macro_recall.value

    torch.manual_seed(0)
    model = _blank(tokens, start)
    assert model.network.meaning
    model.network.meaning.everyday[sorted(pieces)] = 1
    plain = model.network.embed.requires_grad_(False)  # or rare words learn their posts by heart
    read_as = torch.tensor([tokens.vocabulary[aliases.get(p, p)] for p in tokens.pieces])
    plain.weight.data = plain.weight[read_as]
    if isinstance(start, int):
        model.network.set_submodule(
            "embed", _lexicon(tokens, read_as, syllabus, teaching, examples)
        )
    plan = dataclasses.replace(PLAN, epochs=syllabus.epochs)
    fitting.fit(model, examples, plan, validate, progress, checkpoint)
    plain.weight.data, model.network.embed = model.network.embed.weight, plain
    _lean(model.network, syllabus)
    model.scores = {f"{syllabus.validation[1]} validation macro recall": round(validate(model), 1)}
    model.data = [f"start: {start.version}"] if isinstance(start, Model) else []
    model.data += [f"teacher: {syllabus.teacher}", "labels: model-labelled and model-written posts"]
    model.data += syllabus.sources()
    return model


@torch.no_grad()
def _lean(network: MHLSTM, syllabus: English) -> None:
    assert network.target
    assert network.meaning
    moods, intents = syllabus.mood_lean, syllabus.intent_lean
    for columns, odds in (POST, syllabus.post_lean), (MOOD, moods), (INTENT, intents):
        network.classify.bias[columns] += torch.tensor(odds).log()
    for columns, odds in (OWN_MOOD, moods), (OWN_INTENT, intents):
        network.target.verdict.bias[columns] += torch.tensor(odds).log()
    network.meaning.margin.fill_(_MARGIN)


def _blank(tokens: Tokens, start: int | Model) -> Model:
    """A student with all the heads. It takes over each of a start's weights, as far as it goes."""
    if isinstance(start, int):
        shape = Shape(len(tokens), _EMBEDDING, start, _ATTENTION, 1, _TARGET, start, _SENSE)
        return Model(MHLSTM(shape), tokens)
    old = start.shape
    shape = structs.replace(old, vocabulary=len(tokens), target=old.target or _TARGET, sense=_SENSE)
    network = MHLSTM(shape)
    weights = network.state_dict()
    for name, weight in start.network.state_dict().items():
        weights[name][: len(weight)] = weight
    return Model(network, tokens)


def _aliases(known: Tokens, first_names: list[str], everyday: Collection[str]) -> dict[str, str]:
    """The words that are read as others.

    First names are all alike, and so are well-known brands, so that none carries a mood. "baad" is
    read as "bad", since that is how "baaaad" is prepared.
    """
    stretched = {
        prepare(word[: vowel.end()] + vowel[0] * 2 + word[vowel.end() :]): word
        for word in sorted(MOODS & known.vocabulary.keys())
        for vowel in re.finditer("[aeiou]", word)
    }
    aliases = {new: word for new, word in stretched.items() if new not in known.vocabulary}
    aliases |= dict.fromkeys(first_names, "john") | dict.fromkeys(BRANDS, "acme")
    return {new: word for new, word in aliases.items() if new.isalnum() and new not in everyday}


def _lexicon(
    tokens: Tokens,
    read_as: Tensor,
    syllabus: English,
    teaching: teacher.Teaching,
    examples: Examples,
) -> Lexicon:
    pieces = [tokens.pieces[id] for id in read_as.tolist()]
    meanings = teaching.judge([Passage(piece.removeprefix("##")) for piece in pieces]).states
    uses = read_as[tokens.flat(examples.texts)[0]].bincount(minlength=len(pieces))
    return Lexicon(syllabus.piece_vectors(pieces), meanings, uses, read_as, _EMBEDDING)
