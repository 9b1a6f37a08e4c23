"""The teacher: RoBERTa-base, fine-tuned on gold labels for tweets and for their targets.

It sees each marked brand as its own mask token, so one pass gives the tweet's label and a label for
every target. The student copies its judgements. Both training and judging can be resumed.
"""

import functools
import hashlib
import logging
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
import transformers
from torch import Tensor, nn

from moodwire.model.text import MARKER, TARGET, prepare
from moodwire.model.training import evaluation
from moodwire.model.training.distil import synthetic
from moodwire.model.training.distil.corpus import Corpus, Passage
from moodwire.model.training.fitting import by_length, descend
from moodwire.model.training.vocabulary import emoji_name
from moodwire.ports import Progress
from moodwire.records import LABELS, Label
from moodwire.text.wording import EMOJI

log = logging.getLogger(__name__)

BASE = "FacebookAI/roberta-base"
_FROZEN_LAYERS = 3  # the embeddings are frozen too, since the lowest layers hardly move
_BATCH = 32
_RATE, _HEAD_RATE = 5e-5, 5e-4
_LONGEST = 96  # tokens
_CHECKPOINT_STEPS = 100
_UNKNOWN = -100  # the label that cross_entropy passes over
_SHARD = 4000
_SYNTHETIC, _TARGET_SYNTHETIC = 1_800, 5_000  # how many synthetic examples join the gold ones


def spell_out(text: str) -> str:
    """The prepared text as a transformer reads it best: emoji by name, and no shouting."""
    words = (w.lower() if w.isupper() and len(w) > 3 else w for w in prepare(text).split())
    named = EMOJI.sub(lambda face: f"({emoji_name(face[0])})", " ".join(words))
    return " " + named


class _Reading(NamedTuple):
    tokens: tuple[int, ...]  # alike in all readings of one text
    target: list[int]  # which of them are the target


class _TeacherNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder: Any = transformers.AutoModel.from_pretrained(
            BASE,
            add_pooling_layer=False,
            # One epoch needs no dropout. It and fused attention are both slow on a CPU.
            attention_probs_dropout_prob=0.0,
            hidden_dropout_prob=0.0,
            attn_implementation="eager",
        )
        size = self.encoder.config.hidden_size
        self.tweet, self.adjustment = nn.Linear(size, len(LABELS)), nn.Linear(size, len(LABELS))
        nn.init.zeros_(self.adjustment.weight)

    def forward(self, readings: Sequence[_Reading]) -> tuple[Tensor, Tensor, Tensor]:
        """For each reading: the tweet's logits, the target's, and the mean of the last states."""
        device = self.tweet.weight.device
        texts = {tokens: n for n, tokens in enumerate(dict.fromkeys(r.tokens for r in readings))}
        owners = [texts[reading.tokens] for reading in readings]
        pad = self.encoder.config.pad_token_id
        tokens = nn.utils.rnn.pad_sequence(list(map(torch.tensor, texts)), True, pad).to(device)
        states = self.encoder(tokens, tokens != pad).last_hidden_state.float()[owners]  # (R, T, H)
        marked = torch.zeros(states.shape[:2], device=device)
        for n, reading in enumerate(readings):
            marked[n, reading.target] = 1
        meanings = _mean(states, (tokens != pad)[owners])
        tweets = self.tweet(meanings)
        # A target starts from its tweet's logits, detached so that its label does not move those.
        return tweets, tweets.detach() + self.adjustment(_mean(states, marked)), meanings


def _mean(states: Tensor, chosen: Tensor) -> Tensor:
    return (states * chosen.unsqueeze(2)).sum(1) / chosen.sum(1, keepdim=True).clamp(min=1)


class Teacher:
    def __init__(self, weights: Path | None = None) -> None:
        """Start untrained, or from the weights that `fit` saved."""
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(BASE)
        self._network = _TeacherNetwork().to(self._device)
        if weights:
            self._network.load_state_dict(safetensors.torch.load_file(weights))

    def fit(self, gold: Sequence[Passage], weights: Path, progress: Progress) -> None:
        """Train for one epoch and save to `weights`. A stopped run goes on where it was."""
        network, encoder = self._network.train(), self._network.encoder
        encoder.embeddings.requires_grad_(False)
        encoder.encoder.layer[:_FROZEN_LAYERS].requires_grad_(False)
        readings = [self._read(passage.readings) for passage in gold]
        labels = [_labels(passage) for passage in gold]
        balance = [_balance(task).to(self._device) for task in torch.cat(labels).T]
        batches = by_length([len(first.tokens) for first, *_ in readings], _BATCH, random.Random(0))
        learning = [weight for weight in encoder.parameters() if weight.requires_grad]
        heads = [*network.tweet.parameters(), *network.adjustment.parameters()]
        groups = [{"params": learning}, {"params": heads}]
        optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)

        checkpoint, done, recent = weights.with_suffix(".checkpoint"), 0, torch.zeros(2)
        if checkpoint.exists():
            done, state, moments = torch.load(checkpoint, weights_only=True)
            network.load_state_dict(state)
            optimizer.load_state_dict(moments)
        for step in progress(range(done, len(batches)), "Training the teacher"):
            share = (step + 1) / (len(batches) + 1)
            share = min(share / 0.06, (1 - share) / 0.94)
            with torch.autocast(self._device.type, torch.bfloat16):
                *logits, _ = network([r for n in batches[step] for r in readings[n]])
            wanted = torch.cat([labels[n] for n in batches[step]]).to(self._device).T
            sums = [
                nn.functional.cross_entropy(found.float(), right, shares, reduction="sum")
                for found, right, shares in zip(logits, wanted, balance, strict=True)
            ]
            losses = torch.stack(sums) / _BATCH
            descend(losses.sum(), network, [optimizer], [share * _RATE, share * _HEAD_RATE])
            recent += losses.detach().cpu() / _CHECKPOINT_STEPS
            if (step + 1) % _CHECKPOINT_STEPS == 0:
                log.info("step %d: loss %.3f for tweets, %.3f for targets", step + 1, *recent)
                recent.zero_()
                partial = checkpoint.with_suffix(".partial")
                torch.save((step + 1, network.state_dict(), optimizer.state_dict()), partial)
                partial.replace(checkpoint)
        safetensors.torch.save_file(network.state_dict(), weights.with_suffix(".partial"))
        weights.with_suffix(".partial").replace(weights)
        checkpoint.unlink(missing_ok=True)

    @torch.inference_mode()
    def judge(self, texts: Sequence[str]) -> Tensor:
        """A row for each text: the tweet's three logits, its target's, then its mean state."""
        network = self._network.eval()
        network.encoder.bfloat16()
        readings = self._read(texts)
        alike: dict[tuple[int, ...], list[int]] = {}
        for n, reading in enumerate(readings):
            alike.setdefault(reading.tokens, []).append(n)
        groups = list(alike.values())
        width = 2 * len(LABELS) + network.tweet.in_features
        rows = torch.empty(len(texts), width, dtype=torch.half)
        for batch in by_length(list(map(len, alike)), _BATCH):
            places = [n for group in batch for n in groups[group]]
            found = network([readings[n] for n in places])
            rows[places] = torch.cat([part.half() for part in found], 1).cpu()
        return rows

    def _read(self, texts: Sequence[str]) -> list[_Reading]:
        spelt = [spell_out(text) for text in texts]
        masked = [MARKER.sub(self._tokenizer.mask_token, text) for text in spelt]
        rows = self._tokenizer(masked, truncation=True, max_length=_LONGEST)["input_ids"]
        mask, readings = self._tokenizer.mask_token_id, []
        for text, tokens in zip(spelt, rows, strict=True):
            masks = [at for at, token in enumerate(tokens) if token == mask]
            marks = zip(masks, MARKER.findall(text), strict=False)  # the last may be cut off
            readings.append(_Reading(tuple(tokens), [at for at, mark in marks if mark == TARGET]))
        return readings


def _labels(passage: Passage) -> Tensor:
    """The labels (readings, 2) of the tweet, which has one only once, and of each target."""

    def number(label: Label | None) -> int:
        return LABELS.index(label) if label else _UNKNOWN

    labels = torch.full((len(passage.readings), 2), _UNKNOWN)
    labels[0, 0] = number(passage.label)
    labels[: len(passage.verdicts), 1] = torch.tensor(list(map(number, passage.verdicts)))
    return labels


def _balance(labels: Tensor) -> Tensor:
    counts = labels[labels != _UNKNOWN].bincount(minlength=len(LABELS))
    return counts.sum() / (len(LABELS) * counts.clamp(min=1))


def remembered(
    folder: Path, texts: Sequence[str], judge: Callable[[Sequence[str]], Tensor], progress: Progress
) -> Tensor:
    """`judge`'s row for each text. It is asked only about texts that `folder` does not hold."""
    folder.mkdir(parents=True, exist_ok=True)
    shards = [safetensors.torch.load_file(path) for path in sorted(folder.glob("*.safetensors"))]
    known = {key for shard in shards for key in shard["keys"].tolist()}
    missing = [text for text in dict.fromkeys(texts) if _key(text) not in known]
    for start in progress(range(0, len(missing), _SHARD), "Asking the teacher"):
        part = missing[start : start + _SHARD]
        shards.append({"keys": torch.tensor([_key(text) for text in part]), "rows": judge(part)})
        partial = folder / f"{_key(part[0]):x}.partial"
        safetensors.torch.save_file(shards[-1], partial)
        partial.replace(partial.with_suffix(".safetensors"))
    places = {key: n for n, key in enumerate(torch.cat([s["keys"] for s in shards]).tolist())}
    return torch.cat([shard["rows"] for shard in shards])[[places[_key(text)] for text in texts]]


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())


class Judged(NamedTuple):
    beliefs: Tensor  # (N, 3): in the tweet's label
    verdicts: Tensor  # (N, 3): in its target's; meaningless for a text without one
    meanings: Tensor  # (N, H)


def short_tweets(corpus: Corpus, label: Label) -> list[str]:
    """Real tweets to which a template can add an emoji, a hashtag or a remark."""
    texts = (passage.readings[0] for passage in corpus.gold if passage.label == label)
    return [text for text in texts if len(text) < 90 and not MARKER.search(text)]


class Teaching:
    """Keeps the teacher and all that it said under `work`."""

    def __init__(self, corpus: Corpus, work: Path, progress: Progress) -> None:
        self._corpus, self._progress = corpus, progress
        self._folder = work / Path(BASE).name
        self._weights = self._folder / "teacher.safetensors"

    def train(self) -> None:
        """Train the teacher, unless that has been done already."""
        if self._weights.exists():
            return
        neutral, negative = (short_tweets(self._corpus, n) for n in ("neutral", "negative"))
        plain = synthetic.plain_examples(_SYNTHETIC, neutral, seed=0)
        gold = self._corpus.gold + [Passage((text,), label) for text, label in plain.items()]
        gold += synthetic.target_examples(_TARGET_SYNTHETIC, neutral, negative, seed=0)
        self._folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        Teacher().fit(gold, self._weights, self._progress)

    def judge(self, passages: Sequence[Passage]) -> Judged:
        """A row for each reading of each passage."""
        texts = [reading for passage in passages for reading in passage.readings]
        folder = self._folder / "judgements"
        rows = remembered(folder, texts, lambda part: self._teacher.judge(part), self._progress)
        tweets, targets, meanings = rows.tensor_split([len(LABELS), 2 * len(LABELS)], 1)
        return Judged(tweets.float().softmax(1), targets.float().softmax(1), meanings)

    def validate(self) -> dict[str, float]:
        """The teacher's own scores, which bound the student's."""
        tweets = self._corpus.validation
        labels = [passage.label for passage in tweets if passage.label]
        found = evaluation.report(self.judge(tweets).beliefs.numpy(), labels)
        targeted = [passage for passage in self._corpus.target_validation if passage.verdicts]
        verdicts = [verdict for passage in targeted for verdict in passage.verdicts]
        rated, gold = [bool(verdict) for verdict in verdicts], list(filter(None, verdicts))
        judged = self.judge(targeted)
        by_tweet, by_target = (evaluation.report(b.numpy()[rated], gold) for b in judged[:2])
        return {
            "TweetEval validation macro recall": found.macro_recall.value,
            "election validation macro F1, by the tweet's label": by_tweet.macro_f1.value,
            "election validation macro F1, by the target's label": by_target.macro_f1.value,
        }

    @functools.cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self._weights)
