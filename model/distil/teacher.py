"""The teacher: RoBERTa-base, fine-tuned on gold labels, whose judgements the student copies."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from moodwire.model.batching import by_length
from moodwire.model.text import EMOJI, prepare
from moodwire.model.vocabulary import emoji_name
from moodwire.ports import Progress
from moodwire.records import LABELS, Label

BASE = "FacebookAI/roberta-base"
_BATCH = 32
_RATE = 4e-5
_FROZEN_LAYERS = 2  # with the embeddings: the lowest layers hardly move, and cost a tenth
_CHECKPOINT_STEPS = 200


def spell_out(text: str) -> str:
    """The prepared text as RoBERTa reads it best: emoji by name, and no shouting."""
    words = (w.lower() if w.isupper() and len(w) > 3 else w for w in prepare(text).split())
    named = EMOJI.sub(lambda face: f"({emoji_name(face[0])})", " ".join(words))
    return " " + named


class Teacher:
    def __init__(self, source: str | Path = BASE) -> None:
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._tokenizer: Any = AutoTokenizer.from_pretrained(source)
        self._network: Any = AutoModelForSequenceClassification.from_pretrained(
            source,
            num_labels=len(LABELS),
            # One epoch needs no dropout. It and fused attention are both slow on a CPU.
            attention_probs_dropout_prob=0.0,
            hidden_dropout_prob=0.0,
            attn_implementation="eager",
        ).to(self._device)

    def fit(self, gold: Mapping[str, Label], folder: Path, progress: Progress) -> None:
        """Train for one epoch and save to `folder`. An interrupted run goes on where it stopped."""
        network = self._network.train()
        network.base_model.embeddings.requires_grad_(False)
        network.base_model.encoder.layer[:_FROZEN_LAYERS].requires_grad_(False)
        tokens = self._tokens(list(gold))
        labels = torch.tensor([LABELS.index(label) for label in gold.values()], device=self._device)
        balance = len(labels) / (len(LABELS) * labels.bincount(minlength=len(LABELS)))
        batches = by_length([len(row) for row in tokens], _BATCH, random.Random(0))
        learning = [weight for weight in network.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(learning, _RATE, weight_decay=0.01, fused=True)

        checkpoint, done = folder.with_suffix(".checkpoint"), 0
        if checkpoint.exists():
            done, weights, moments = torch.load(checkpoint, weights_only=True)
            network.load_state_dict(weights)
            optimizer.load_state_dict(moments)
        for step in progress(range(done, len(batches)), "Training the teacher"):
            share = (step + 1) / (len(batches) + 1)
            optimizer.param_groups[0]["lr"] = _RATE * min(share / 0.06, (1 - share) / 0.94)
            with torch.autocast(self._device.type, torch.bfloat16):
                logits = network(**self._pad([tokens[i] for i in batches[step]])).logits
            losses = nn.functional.cross_entropy(
                logits.float(), labels[batches[step]], balance, reduction="none"
            )
            torch.autograd.backward(losses.mean())
            nn.utils.clip_grad_norm_(learning, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            if (step + 1) % _CHECKPOINT_STEPS == 0:
                partial = checkpoint.with_suffix(".partial")
                torch.save((step + 1, network.state_dict(), optimizer.state_dict()), partial)
                partial.replace(checkpoint)
        self._tokenizer.save_pretrained(folder)
        network.save_pretrained(folder)
        checkpoint.unlink(missing_ok=True)

    @torch.inference_mode()
    def judge(self, texts: Sequence[str]) -> Tensor:
        """A row for each text: its three logits, then the mean of its last hidden states."""
        network = self._network.eval().bfloat16()
        tokens = self._tokens(texts)
        rows = torch.empty(len(texts), len(LABELS) + network.config.hidden_size, dtype=torch.half)
        for batch in by_length([len(row) for row in tokens], 48):
            inputs = self._pad([tokens[i] for i in batch])
            states = network.base_model(**inputs).last_hidden_state  # (B, T, 768)
            real = inputs["attention_mask"].unsqueeze(2)
            meanings = (states.float() * real).sum(1) / real.sum(1)
            rows[batch] = torch.cat([network.classifier(states), meanings], 1).half().cpu()
        return rows

    def _tokens(self, texts: Sequence[str]) -> list[list[int]]:
        spelt = [spell_out(text) for text in texts]
        return list(self._tokenizer(spelt, truncation=True, max_length=96)["input_ids"])

    def _pad(self, rows: list[list[int]]) -> Any:
        return self._tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(self._device)
