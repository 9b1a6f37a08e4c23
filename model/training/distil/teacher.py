"""The teacher: a RoBERTa, fine-tuned on all the labels. The student copies its judgements.

It reads a post once, with the names in it, and answers for each mention from the states of that
mention's words. Both training and judging can be resumed.
"""

import functools
import hashlib
import logging
import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
import transformers
from torch import Tensor, nn

from moodwire.model.text import prepare_word
from moodwire.model.training.distil.corpus import Answer, Passage
from moodwire.model.training.distil.names import overlap
from moodwire.model.training.fitting import by_length, descend, resume, save_checkpoint
from moodwire.model.training.vocabulary import emoji_name
from moodwire.ports import Progress
from moodwire.records import INTENTS, LABELS
from moodwire.text.wording import EMOJI

log = logging.getLogger(__name__)

_LAYERS = 10  # of its twelve, since the last ones mostly serve its first task
_FROZEN_LAYERS = 4  # the embeddings are frozen too, since the lowest layers hardly move
_BATCH = 48
_RATE, _HEAD_RATE = 6e-5, 5e-4
_WARM_UP_STEPS, _CHECKPOINT_STEPS = 80, 100
_HEAD, _TAIL = 56, 20  # the tokens that are kept of a long post
_UNKNOWN = -100  # the label that cross_entropy passes over
_SHARD = 4000
# The classes of each answer: the post's label, and a mention's label, intent and meaning.
_CLASSES: tuple[Sequence[object], ...] = LABELS, LABELS, INTENTS, (False, True)
_SIZES = list(map(len, _CLASSES))
_LOSS_WEIGHTS = torch.tensor([1.0, 1.0, 0.6, 0.5])

_Round = Callable[[], Sequence[Passage]]


class Judged(NamedTuple):
    """The teacher's probabilities, with a row for each mention."""

    posts: Tensor  # (N, 3)
    labels: Tensor  # (N, 3)
    intents: Tensor  # (N, 9)
    about_brand: Tensor  # (N,)
    states: Tensor  # (N, H): the mean of the post's last states


class _Reading(NamedTuple):
    tokens: list[int]
    mentions: list[list[int]]  # which of the tokens name each one


def _mentions(passage: Passage) -> Sequence[Answer]:
    """A post without mentions is judged for a brand that it does not name."""
    return passage.answers or [Answer([])]


class _TeacherNetwork(nn.Module):
    def __init__(self, base: str) -> None:
        super().__init__()
        self.encoder: Any = transformers.AutoModel.from_pretrained(
            base,
            num_hidden_layers=_LAYERS,
            add_pooling_layer=False,
            # One epoch needs no dropout. It and fused attention are both slow on a CPU.
            attention_probs_dropout_prob=0.0,
            hidden_dropout_prob=0.0,
            attn_implementation="eager",
        )
        size = self.encoder.config.hidden_size
        self.whole, self.named = nn.Linear(size, sum(_SIZES)), nn.Linear(size, sum(_SIZES[1:]))

    def forward(self, readings: Sequence[_Reading]) -> tuple[Tensor, Tensor]:
        """For each mention: the logits of all the answers, and the mean of its post's states."""
        device, pad = self.whole.weight.device, self.encoder.config.pad_token_id
        rows = [torch.tensor(reading.tokens) for reading in readings]
        tokens = nn.utils.rnn.pad_sequence(rows, True, pad).to(device)
        owners = [n for n, reading in enumerate(readings) for _ in reading.mentions]
        states = self.encoder(tokens, tokens != pad).last_hidden_state.float()[owners]  # (M, T, H)
        marked = torch.zeros(states.shape[:2], device=device)
        for n, places in enumerate(m for reading in readings for m in reading.mentions):
            marked[n, places] = 1
        whole = _mean(states, (tokens != pad)[owners])
        named = self.named(_mean(states, marked)) * marked.any(1, keepdim=True)
        return self.whole(whole).float() + nn.functional.pad(named, (len(LABELS), 0)), whole


def _mean(states: Tensor, chosen: Tensor) -> Tensor:
    return (states * chosen.unsqueeze(2)).sum(1) / chosen.sum(1, keepdim=True).clamp(min=1)


class Teacher:
    def __init__(self, base: str, weights: Path | None = None) -> None:
        """Start untrained, or from the weights that `fit` saved."""
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(base)
        self._tokens_of = functools.cache(self._spell)
        self._network = _TeacherNetwork(base).to(self._device)
        if weights:
            self._network.load_state_dict(safetensors.torch.load_file(weights))

    def fit(
        self, lessons: Sequence[Passage], is_last: bool, weights: Path, progress: Progress
    ) -> None:
        """Go over the lessons once, and save to `weights`. A stopped run goes on where it was.

        The learning rate stays level, and falls to nothing only in the last round.
        """
        network, encoder = self._network.train(), self._network.encoder
        encoder.embeddings.requires_grad_(False)
        encoder.encoder.layer[:_FROZEN_LAYERS].requires_grad_(False)
        readings = list(map(self._read, lessons))
        batches = by_length([len(reading.tokens) for reading in readings], _BATCH, random.Random(0))
        learning = [weight for weight in encoder.parameters() if weight.requires_grad]
        heads = [*network.whole.parameters(), *network.named.parameters()]
        groups = [{"params": learning}, {"params": heads}]
        optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)

        checkpoint, recent = weights.with_suffix(".checkpoint"), torch.zeros(len(_SIZES))
        done = resume(checkpoint, [network, optimizer])
        for step in progress(range(done, len(batches)), "Training the teacher"):
            share = min((step + 1) / _WARM_UP_STEPS, 1 - is_last * step / len(batches))
            with torch.autocast(self._device.type, torch.bfloat16):
                logits, _ = network([readings[n] for n in batches[step]])
            wanted = torch.tensor([row for n in batches[step] for row in _wanted(lessons[n])])
            sums = [
                nn.functional.cross_entropy(found, right, reduction="sum")
                for found, right in zip(logits.cpu().split(_SIZES, 1), wanted.T, strict=True)
            ]
            losses = torch.stack(sums) / _BATCH
            rates = [share * _RATE, share * _HEAD_RATE]
            descend(losses @ _LOSS_WEIGHTS, network, [optimizer], rates)
            recent += losses.detach() / _CHECKPOINT_STEPS
            if (step + 1) % _CHECKPOINT_STEPS == 0:
                log.info("step %d of %d: losses of %s", step + 1, len(batches), recent.numpy())
                recent.zero_()
                save_checkpoint(checkpoint, step + 1, [network, optimizer])
        safetensors.torch.save_file(network.state_dict(), weights.with_suffix(".partial"))
        weights.with_suffix(".partial").replace(weights)
        checkpoint.unlink(missing_ok=True)

    @torch.inference_mode()
    def judge(self, passages: Sequence[Passage]) -> Tensor:
        """A row for each mention, with its logits and then its post's mean state."""
        network = self._network.eval()
        network.encoder.bfloat16()
        readings = list(map(self._read, passages))
        rows: dict[int, Tensor] = {}
        for batch in by_length([len(reading.tokens) for reading in readings], _BATCH):
            found = torch.cat(network([readings[n] for n in batch]), 1).half().cpu()
            parts = found.split([len(readings[n].mentions) for n in batch])
            rows.update(zip(batch, parts, strict=True))
        return torch.cat([rows[n] for n in range(len(readings))])

    def _read(self, passage: Passage) -> _Reading:
        words = re.finditer(r"\S+", passage.text)
        pieces = [(id, word.span()) for word in words for id in self._tokens_of(word[0])]
        del pieces[_HEAD : max(_HEAD, len(pieces) - _TAIL)]
        mentions = [
            [n for n, (_, span) in enumerate(pieces, 1) if overlap(answer.places, [span])]
            for answer in _mentions(passage)
        ]
        first, last = self._tokenizer.bos_token_id, self._tokenizer.eos_token_id
        return _Reading([first, *(id for id, _ in pieces), last], mentions)

    def _spell(self, word: str) -> list[int]:
        """The prepared word as a transformer reads it best: emoji by name, and no shouting."""
        word = prepare_word(word)
        word = word.lower() if word.isupper() and len(word) > 3 else word
        word = EMOJI.sub(lambda face: f"({emoji_name(face[0])})", word)
        return list(self._tokenizer.encode(" " + word, add_special_tokens=False)) if word else []


def _wanted(passage: Passage) -> list[list[int]]:
    """The right classes for each mention. The post's own label counts only once."""
    rows = []
    for n, (places, label, intent, about_brand) in enumerate(_mentions(passage)):
        given = None if n else passage.label, label, intent, about_brand if places else None
        pairs = zip(given, _CLASSES, strict=True)
        rows.append([_UNKNOWN if it is None else classes.index(it) for it, classes in pairs])
    return rows


def remembered(
    folder: Path,
    passages: Sequence[Passage],
    judge: Callable[[Sequence[Passage]], Tensor],
    progress: Progress,
) -> Tensor:
    """`judge`'s row for each mention. It is asked only about those that `folder` does not hold."""
    folder.mkdir(parents=True, exist_ok=True)
    shards = [safetensors.torch.load_file(path) for path in sorted(folder.glob("*.safetensors"))]
    known = {key for shard in shards for key in shard["keys"].tolist()}
    missing = [passage for passage in passages if not known.issuperset(_keys([passage]))]
    for start in progress(range(0, len(missing), _SHARD), "Asking the teacher"):
        part = missing[start : start + _SHARD]
        shards.append({"keys": torch.tensor(keys := _keys(part)), "rows": judge(part)})
        partial = folder / f"{sum(keys):x}.partial"
        safetensors.torch.save_file(shards[-1], partial)
        partial.replace(partial.with_suffix(".safetensors"))
    places = {key: n for n, key in enumerate(torch.cat([s["keys"] for s in shards]).tolist())}
    return torch.cat([shard["rows"] for shard in shards])[[places[key] for key in _keys(passages)]]


def _keys(passages: Sequence[Passage]) -> list[int]:
    asked = (f"{p.text} {list(answer.places)}" for p in passages for answer in _mentions(p))
    return [int.from_bytes(hashlib.blake2b(a.encode(), digest_size=7).digest()) for a in asked]


class Teaching:
    """Keeps the teacher and all that it said under `work`."""

    def __init__(self, base: str, work: Path, progress: Progress) -> None:
        self._base, self.folder, self._progress = base, work / Path(base).name, progress
        self._first, self._last = (self.folder / f"{n}.safetensors" for n in ("first", "last"))

    def train(self, first: _Round, last: _Round) -> None:
        """Train in two rounds, unless that has been done."""
        if self._last.exists():
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self._first.exists():
            torch.manual_seed(0)
            Teacher(self._base).fit(first(), False, self._first, self._progress)
        Teacher(self._base, self._first).fit(last(), True, self._last, self._progress)

    def judge(self, passages: Sequence[Passage]) -> Judged:
        folder = self.folder / "judgements"
        rows = remembered(folder, passages, lambda part: self._teacher.judge(part), self._progress)
        *logits, states = rows.split([*_SIZES, rows.size(1) - sum(_SIZES)], 1)
        posts, labels, intents, meanings = (part.float().softmax(1) for part in logits)
        return Judged(posts, labels, intents, meanings[:, 1], states)

    @functools.cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self._base, self._last)
