"""A model on disk: a folder with weights, a tokenizer and a card. No pickle is read."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Struct
from numpy.typing import NDArray

from moodwire.errors import MoodwireError, check_format
from moodwire.model.text import TARGET
from moodwire.model.tokens import Tokens
from moodwire.records import LABELS, THREADS

if TYPE_CHECKING:
    from moodwire.model.network import MHLSTM

REACH = 8  # words further than this from a target all count as this far

Weights = Mapping[str, NDArray[np.floating[Any]]]

FORMAT = 2  # adds the target head; a model without one is still written as format 1
DEFAULT = Path(__file__).with_name("default")
_WEIGHTS, _TOKENIZER, _CARD = "weights.safetensors", "tokenizer.json", "card.json"


class Shape(Struct, frozen=True):
    vocabulary: int
    embedding: int = 200
    hidden: int = 200
    attention: int = 200
    word_encoders: Literal[1, 3] = 1  # one shared by the threads, or the paper's one for each
    target: int = 0  # the size of the target head; 0 for a model that labels only whole tweets

    def of_weights(self) -> dict[str, tuple[int, ...]]:
        """The size of each weight, by the name that network.py gives it."""
        hidden, gates, labels = self.hidden, 4 * self.hidden, len(LABELS)
        sizes = {
            "embed.weight": (self.vocabulary, self.embedding),
            "classify.weight": (labels, len(THREADS) * hidden),
            "classify.bias": (labels,),
        }
        encoders = {f"words.{n}": self.embedding for n in range(self.word_encoders)}
        encoders |= {f"threads.{n}": hidden for n in range(len(THREADS))}
        for name, inputs in encoders.items():
            sizes |= {
                f"{name}.lstm.weight_ih_l0": (gates, inputs),
                f"{name}.lstm.weight_hh_l0": (gates, hidden),
                f"{name}.lstm.bias_ih_l0": (gates,),
                f"{name}.lstm.bias_hh_l0": (gates,),
                f"{name}.attention.project.weight": (self.attention, hidden),
                f"{name}.attention.project.bias": (self.attention,),
                f"{name}.attention.query.weight": (1, self.attention),
            }
        if self.target:
            sizes |= {
                "target.word.weight": (self.target, hidden),
                "target.word.bias": (self.target,),
                "target.query.weight": (self.target, hidden),
                "target.offset.weight": (2 * REACH + 1, self.target),
                "target.relevance.weight": (1, self.target),
                "target.verdict.weight": (labels + 1, self.target + hidden),
                "target.verdict.bias": (labels + 1,),
            }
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
    card = _Card(FORMAT if shape.target else 1, model.version, shape, model.data, model.scores)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _WEIGHTS).write_bytes(weights)
    (folder / _TOKENIZER).write_bytes(tokenizer)
    (folder / _CARD).write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")


def read(name: str | Path) -> Saved:
    """The model in a folder, or the shipped one for "default"."""
    folder = DEFAULT if name == "default" else Path(name)
    try:
        written = (folder / _CARD).read_bytes()
        check_format(f"the model {name}", msgspec.json.decode(written, type=_Format).format, FORMAT)
        card = msgspec.json.decode(written, type=_Card)
        weights = safetensors.numpy.load_file(folder / _WEIGHTS)
        if {part: weight.shape for part, weight in weights.items()} != card.shape.of_weights():
            raise ValueError("its card describes other weights")
        tokens = Tokens((folder / _TOKENIZER).read_bytes().decode())
        if len(tokens) != card.shape.vocabulary:
            raise ValueError("its tokenizer belongs to other weights")
    except MoodwireError:
        raise
    except Exception as error:  # tokenizers raises plain Exception
        raise MoodwireError(
            f"cannot load the model {name}: {' '.join(str(error).split())[:200]}. "
            "Give default, vader, or a folder that `moodwire train` wrote"
        ) from error
    return Saved(**msgspec.structs.asdict(card), weights=weights, tokens=tokens)


def load(name: str | Path) -> Model:
    """Read a model in order to train it further. Unlike `read`, this needs torch."""
    from moodwire.model.network import MHLSTM

    saved = read(name)
    network = MHLSTM.of(saved.shape, saved.weights)
    return Model(network, saved.tokens, saved.version, saved.data, saved.scores)
