"""A model on disk: a folder with weights, a tokenizer and a card. No pickle is read.

That model reads English. A folder of the same kind inside it reads the `MULTILINGUAL` languages.
"""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Struct
from numpy.typing import NDArray

from moodwire.errors import MoodwireError, check_format
from moodwire.model.meaning import SPELLINGS
from moodwire.model.text import TARGET
from moodwire.model.tokens import Tokens
from moodwire.records import INTENTS, LABELS, THREADS
from moodwire.text.languages import MULTILINGUAL

if TYPE_CHECKING:
    from moodwire.model.network import MHLSTM

REACH = 8  # words further than this from a target all count as this far

Weights = Mapping[str, NDArray[np.floating[Any]]]

# Format 2 added the target head, and format 3 the backward pass, intents and meanings. A model is
# written in the earliest format that can hold it.
FORMAT = 3
# The columns of the thread level's logits. All but the first are for a brand that is not named.
POST, MOOD, INTENT = slice(0, 3), slice(3, 6), slice(6, 6 + len(INTENTS))
# The columns of the target head's. `TRUST` says how far its own answers replace those.
OWN_MOOD, TRUST, OWN_INTENT = slice(0, 3), slice(3, 4), slice(4, 4 + len(INTENTS))
SENSE = slice(OWN_INTENT.stop, None)
NEVER = -1e4  # the logit of what cannot be. It is not -inf, which would make NaNs.
DEFAULT = Path(__file__).with_name("default")
INNER = "multilingual"
_WEIGHTS, _TOKENIZER, _CARD = "weights.safetensors", "tokenizer.json", "card.json"


class Shape(Struct, frozen=True):
    vocabulary: int
    embedding: int = 200
    hidden: int = 200
    attention: int = 200
    word_encoders: Literal[1, 3] = 1  # one shared by the threads, or the paper's one for each
    target: int = 0  # the size of the target head; 0 for a model that labels only whole tweets
    backward: int = 0  # the size of a second word LSTM, which reads from the end
    sense: int = 0  # the size of the meaning head; 0 for a model without intents and meanings

    @property
    def format(self) -> int:
        return FORMAT if self.backward or self.sense else 2 if self.target else 1

    @property
    def width(self) -> int:
        """The size of a word's state, and of a tweet's vector."""
        return self.hidden + self.backward

    @property
    def thread_outputs(self) -> int:
        return INTENT.stop if self.sense else len(LABELS)

    @property
    def target_outputs(self) -> int:
        return OWN_INTENT.stop + self.sense if self.sense else TRUST.stop

    def of_weights(self) -> dict[str, tuple[int, ...]]:
        """The size of each weight, by the name that network.py gives it."""
        sizes: dict[str, tuple[int, ...]] = {"embed.weight": (self.vocabulary, self.embedding)}

        def linear(name: str, inputs: int, outputs: int, bias: bool = True) -> None:
            sizes.update({f"{name}.weight": (outputs, inputs)})
            sizes.update({f"{name}.bias": (outputs,)} if bias else {})

        def encoder(name: str, inputs: int, backward: int) -> None:
            for lstm, hidden in ("lstm", self.hidden), ("back", backward):
                for part, size in (("ih", inputs), ("hh", hidden)) if hidden else ():
                    sizes[f"{name}.{lstm}.weight_{part}_l0"] = 4 * hidden, size
                    sizes[f"{name}.{lstm}.bias_{part}_l0"] = (4 * hidden,)
            linear(f"{name}.attention.project", self.hidden + backward, self.attention)
            linear(f"{name}.attention.query", self.attention, 1, bias=False)

        for n in range(self.word_encoders):
            encoder(f"words.{n}", self.embedding, self.backward)
        for n in range(len(THREADS)):
            encoder(f"threads.{n}", self.width, 0)
        linear("classify", len(THREADS) * self.hidden, self.thread_outputs)
        if self.target:
            linear("target.word", self.width, self.target)
            linear("target.query", self.width, self.target, bias=False)
            linear("target.relevance", self.target, 1, bias=False)
            linear("target.verdict", self.target + self.width, self.target_outputs)
            sizes["target.offset.weight"] = 2 * REACH + 1, self.target
        if self.sense:
            linear("meaning.key", self.embedding + SPELLINGS, self.sense)
            sizes |= {"meaning.everyday": (self.vocabulary,), "meaning.margin": (1,)}
        return sizes


class _Format(Struct):
    format: int


class _Card(_Format):
    version: str  # a digest of the weights and the tokenizer
    shape: Shape
    data: list[str]
    scores: dict[str, float]


class Saved(_Card):
    """What a folder holds. It is all that an engine needs, and it needs no torch."""

    weights: Weights
    tokens: Tokens


@dataclass
class Model:
    """A model in torch, which can be trained."""

    network: "MHLSTM"
    tokens: Tokens
    version: str = "unsaved"
    data: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)

    @property
    def shape(self) -> Shape:
        return self.network.shape

    @property
    def weights(self) -> Weights:
        """A copy of the weights. During distillation the embeddings are computed on demand."""
        found = self.network.state_dict() | {"embed.weight": self.network.embed.weight}
        return {name: found[name].numpy(force=True).copy() for name in self.shape.of_weights()}


Servable = Saved | Model


def marker_of(model: Servable) -> int | None:
    """The token that marks a target, if the model has a head to label it."""
    return model.tokens(TARGET)[0] if model.shape.target else None


def check_free(folder: Path) -> None:
    """Refuse, before any training, a place where saving would fail or overwrite something."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise MoodwireError(f"{folder} is not empty; name a new folder for the model")


def save(model: Model, folder: Path) -> None:
    """Write the model in half precision. The card goes last, so a folder with a card is whole."""
    weights = safetensors.numpy.save(
        {name: weight.astype(np.float16) for name, weight in model.weights.items()}
    )
    tokenizer = model.tokens.tokenizer_json.encode()
    model.version = hashlib.sha256(weights + tokenizer).hexdigest()[:12]
    shape = model.shape
    card = _Card(shape.format, model.version, shape, model.data, model.scores)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _WEIGHTS).write_bytes(weights)
    (folder / _TOKENIZER).write_bytes(tokenizer)
    (folder / _CARD).write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")


def multilingual_of(name: str | Path) -> Path:
    """The folder of a model's multilingual part, or of the shipped one if it has none."""
    return own if (own := _folder(name) / INNER).is_dir() else DEFAULT / INNER


def part_for(name: str, language: str | None) -> str:
    """The part of a model that reads a language. The English one stands in where neither does."""
    return str(multilingual_of(name)) if language in MULTILINGUAL else name


def _folder(name: str | Path) -> Path:
    return DEFAULT if name == "default" else Path(name)


def version_of(name: str | Path) -> str:
    """This is quick, since it reads no weights."""
    with _loading(name):
        return _card(name).version


def _card(name: str | Path) -> _Card:
    written = (_folder(name) / _CARD).read_bytes()
    check_format(f"the model {name}", msgspec.json.decode(written, type=_Format).format, FORMAT)
    return msgspec.json.decode(written, type=_Card)


def read(name: str | Path) -> Saved:
    """The model in a folder, or the shipped one for "default"."""
    with _loading(name):
        folder, card = _folder(name), _card(name)
        weights = safetensors.numpy.load_file(folder / _WEIGHTS)
        if {part: weight.shape for part, weight in weights.items()} != card.shape.of_weights():
            raise ValueError("its card describes other weights")
        tokens = Tokens((folder / _TOKENIZER).read_bytes().decode())
        if len(tokens) != card.shape.vocabulary:
            raise ValueError("its tokenizer belongs to other weights")
    return Saved(**msgspec.structs.asdict(card), weights=weights, tokens=tokens)


@contextmanager
def _loading(name: str | Path) -> Iterator[None]:
    try:
        yield
    except MoodwireError:
        raise
    except Exception as error:  # tokenizers raises plain Exception
        raise MoodwireError(
            f"cannot load the model {name}: {' '.join(str(error).split())[:200]}. "
            "Give default, vader, or a folder that `moodwire train` wrote"
        ) from error


def load(name: str | Path) -> Model:
    """Read a model in order to train it further. Unlike `read`, this needs torch."""
    from moodwire.model.network import MHLSTM

    saved = read(name)
    network = MHLSTM.of(saved.shape, saved.weights)
    return Model(network, saved.tokens, saved.version, saved.data, saved.scores)
