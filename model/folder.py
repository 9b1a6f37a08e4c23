"""A model on disk: a folder with weights, a tokenizer and a card. No pickle is read."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import safetensors.torch

from moodwire.errors import MoodwireError, check_format
from moodwire.model.marking import TARGET
from moodwire.model.network import MHLSTM, Shape
from moodwire.model.tokens import Tokens

FORMAT = 2  # adds the target head; a model without one is still written as format 1
DEFAULT = Path(__file__).with_name("default")
_WEIGHTS, _TOKENIZER, _CARD = "weights.safetensors", "tokenizer.json", "card.json"


class _Format(msgspec.Struct):
    format: int


class _Card(_Format):
    version: str
    shape: Shape
    data: list[str]
    scores: dict[str, float]


@dataclass
class Model:
    network: MHLSTM
    tokens: Tokens
    version: str = "unsaved"  # a digest of the weights and the tokenizer
    data: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)

    @property
    def marker(self) -> int | None:
        """The token that marks a target, if the model has a head to label it."""
        return self.tokens(TARGET)[0] if self.network.target else None


def check_free(folder: Path) -> None:
    """Refuse, before any training, a place where saving would fail or overwrite something."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise MoodwireError(f"{folder} is not empty; name a new folder for the model")


def save(model: Model, folder: Path) -> None:
    """The card goes last, so a folder with a card is whole. Weights are kept in half precision."""
    weights = safetensors.torch.save(
        {name: weight.half().cpu() for name, weight in model.network.state_dict().items()}
    )
    tokenizer = model.tokens.tokenizer_json.encode()
    model.version = hashlib.sha256(weights + tokenizer).hexdigest()[:12]
    shape = model.network.shape
    card = _Card(FORMAT if shape.target else 1, model.version, shape, model.data, model.scores)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _WEIGHTS).write_bytes(weights)
    (folder / _TOKENIZER).write_bytes(tokenizer)
    (folder / _CARD).write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")


def load(name: str | Path) -> Model:
    """The model in a folder, or the shipped one for "default"."""
    folder = DEFAULT if name == "default" else Path(name)
    try:
        written = (folder / _CARD).read_bytes()
        check_format(f"the model {name}", msgspec.json.decode(written, type=_Format).format, FORMAT)
        card = msgspec.json.decode(written, type=_Card)
        network = MHLSTM(card.shape).eval()
        network.load_state_dict(safetensors.torch.load_file(folder / _WEIGHTS))
        tokens = Tokens((folder / _TOKENIZER).read_bytes().decode())
        if len(tokens.vocabulary) != card.shape.vocabulary:
            raise ValueError("its tokenizer belongs to other weights")
    except MoodwireError:
        raise
    except Exception as error:  # tokenizers raises plain Exception
        raise MoodwireError(
            f"cannot load the model {name}: {' '.join(str(error).split())[:200]}. "
            "Give default, vader, or a folder that `moodwire train` wrote"
        ) from error
    return Model(network, tokens, card.version, card.data, card.scores)
