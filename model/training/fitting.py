"""Trains an MHLSTM on gold labels or a teacher's probabilities. Tuning shares its pass and step."""

import copy
import logging
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from moodwire.model.folder import NEVER, POST, Model, Shape, marker_of
from moodwire.model.network import MHLSTM, PAD, Answers, answers
from moodwire.model.tokens import Tokens
from moodwire.model.training.examples import Examples
from moodwire.ports import Progress

log = logging.getLogger(__name__)

# The weights of the other losses, where a label's weighs 1. The third is for the thread level's
# own answers about a post's first brand, which stand for a brand that is not named.
_INTENT_LOSS, _MEANING_LOSS, _THREAD_LEVEL_LOSS = 0.6, 0.7, 0.3


@dataclass(frozen=True)
class Plan:
    epochs: int = 4
    batch: int = 64
    rate: float = 2e-3
    dropout: float = 0.3
    balance: float = 1.0  # a class's weight is its rarity to this power
    with_threads: float = 0.3  # the share of batches that are shown context; replies always are
    hinting: float = 0.0  # the weight of the loss for the hints, where the label's weighs 1
    muon: bool = False  # for the word level's matrices: quicker from scratch, with large batches
    keep_best: bool = True  # keep the epoch that did best on validation, and not the last
    seed: int = 0


class Outputs(NamedTuple):
    logits: Tensor  # of the thread level
    vectors: Tensor  # (B, H): those of the judged texts themselves
    targets: Tensor | None  # the target head's logits, if it was asked and the model has one


class TokenisedTexts:
    """The texts that a model is trained or tuned on. Batches name them by their indices."""

    def __init__(self, model: Model, texts: Iterable[str]) -> None:
        self._network, self._marker = model.network, marker_of(model)
        self._tokens = [np.array(model.tokens(text), np.int32) for text in texts]
        self.lengths = torch.tensor(list(map(len, self._tokens)))

    def padded(self, texts: Tensor) -> Tensor:
        rows = [torch.from_numpy(self._tokens[n]) for n in texts.tolist()]
        return nn.utils.rnn.pad_sequence(rows, True, PAD).to(self._network.classify.weight.device)

    def run(
        self, own: Tensor, threads: Tensor, marked: Tensor | None, context: Tensor | None = None
    ) -> Outputs:
        """Judge the texts `own` (B) after their `threads` (B, 3, S), and encode each text once.

        `marked` (B) names the reading that marks each one's target. It and the threads pad with -1.
        If `context` holds a fixed vector for every text, the threads use those and are not encoded.
        """
        network, earlier = self._network, threads[threads >= 0].unique()
        targets = own if marked is None else marked.where(marked >= 0, own)
        needed = torch.cat([own, targets, *([earlier] if context is None else [])]).unique()
        words = self.padded(needed)
        vectors, states = network.read(words)
        own, targets = torch.searchsorted(needed, own), torch.searchsorted(needed, targets)
        if context is None:
            places = torch.searchsorted(needed, threads.contiguous())
        else:
            places = torch.searchsorted(earlier, threads) + len(needed)
            vectors = torch.cat([vectors, context[:, earlier]], 1)
        # Each thread ends with the judged text itself.
        places = nn.functional.pad(places.where(threads >= 0, -1), (0, 1), value=-1)
        ends = (threads >= 0).sum(2, keepdim=True)
        places.scatter_(2, ends, own.view(-1, 1, 1).expand_as(ends))
        of_targets = None
        if network.target and marked is not None:
            words = words[targets]
            markers = (words == self._marker) & (marked >= 0).unsqueeze(1).to(words.device)
            of_targets = network.target(states[targets], words != PAD, markers)
        logits = network.judge(vectors, places.to(words.device))
        return Outputs(logits, vectors[0, own], of_targets)


def descend(
    loss: Tensor, network: nn.Module, optimizers: Sequence[Optimizer], rates: Sequence[float]
) -> None:
    """Take one step of training, with a learning rate for each of the optimizers' groups."""
    torch.autograd.backward(loss)
    nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    for group, rate in zip(groups, rates, strict=True):
        group["lr"] = rate
    for optimizer in optimizers:
        optimizer.step()
        optimizer.zero_grad()


def by_length(
    lengths: Sequence[int], size: int, rng: random.Random | None = None
) -> list[list[int]]:
    """Batches of indices whose `lengths` are alike. With `rng`, the batches are drawn at random."""
    order = list(range(len(lengths)))
    if rng:
        rng.shuffle(order)
    pool = size * 50 if rng else len(order) + 1
    batches = []
    for start in range(0, len(order), pool):
        alike = sorted(order[start : start + pool], key=lengths.__getitem__)
        batches += [alike[i : i + size] for i in range(0, len(alike), size)]
    if rng:
        rng.shuffle(batches)
    return batches


def new_model(tokens: Tokens, embeddings: Tensor, size: int, own_encoders: bool = False) -> Model:
    vocabulary, width = embeddings.shape
    network = MHLSTM(Shape(vocabulary, width, size, size, 3 if own_encoders else 1))
    network.embed.weight.data.copy_(embeddings)
    return Model(network, tokens)


def fit(
    model: Model,
    examples: Examples,
    plan: Plan,
    validate: Callable[[Model], float],
    progress: Progress,
    checkpoint: Path | None = None,
) -> None:
    """Train the model in place. `validate` scores it after each epoch, and higher is better.

    With a `checkpoint`, a run that was stopped goes on after its last whole epoch.
    """
    torch.manual_seed(plan.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = model.network
    for layer in network.modules():
        if isinstance(layer, nn.Dropout):
            layer.p = plan.dropout

    texts = TokenisedTexts(model, examples.texts)
    labelled = (examples.tones.any(1) | examples.meanings.any(1)).nonzero().flatten()
    # Replies go in batches of their own, since their threads would pad all the other texts.
    lengths = (texts.lengths * ~examples.replies)[labelled].tolist()
    shares = examples.tones.sum(0) / examples.tones.sum()
    # A file without neutral tweets says nothing of when neutral is right, so its score is left out.
    unseen = torch.where(shares > 0, 0.0, NEVER).to(device)
    weights = torch.where(shares > 0, shares**-plan.balance, 0.0)
    weights = (weights / (weights @ shares)).to(device)

    # This layer guesses a tweet's hints from its vector, and is dropped after training.
    guess = nn.Linear(network.shape.width, max(examples.hints.shape[1], 1))
    optimizers = _optimizers(network.to(device), guess.to(device), plan)
    best: tuple[float, dict[str, Tensor]] | None = None
    parts: list[nn.Module | Optimizer] = [network, guess, *optimizers]
    for epoch in range(resume(checkpoint, parts), plan.epochs):
        torch.manual_seed(plan.seed + epoch)
        rng = random.Random(plan.seed + epoch)
        network.to(device).train()
        batches = by_length(lengths, plan.batch, rng)
        for step in progress(range(len(batches)), f"Epoch {epoch + 1} of {plan.epochs}"):
            done = (epoch + (step + 0.5) / len(batches)) / plan.epochs
            batch = labelled[batches[step]]
            threads = examples.draw_threads(batch, rng.random() < plan.with_threads)
            with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
                found = texts.run(examples.firsts[batch], threads, batch)
            wanted = examples.posterior(examples.beliefs[batch], threads).to(device)
            loss = nn.functional.cross_entropy(
                found.logits[:, POST].float() + unseen, wanted, weights
            )
            if network.meaning:
                loss += _mention_loss(network, found, examples, batch, threads)
            if plan.hinting:
                hints = examples.hints[batch].to(device)
                misses = (guess(found.vectors.float()) - hints) * hints.any(1, keepdim=True)
                loss += plan.hinting * misses.square().mean()
            rate = plan.rate * min(done / 0.03, (1 - done) / 0.97)
            descend(loss, network, optimizers, [rate] * len(optimizers))
        if checkpoint:
            save_checkpoint(checkpoint, epoch + 1, parts)
        network.cpu().eval()
        score = validate(model)
        log.info("epoch %d: %.1f on validation", epoch + 1, score)
        if plan.keep_best and (best is None or score >= best[0]):
            best = score, copy.deepcopy(network.state_dict())
    if best:
        network.load_state_dict(best[1])
    network.cpu().eval()


def save_checkpoint(path: Path, done: int, parts: Sequence[nn.Module | Optimizer]) -> None:
    torch.save((done, [part.state_dict() for part in parts]), path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def resume(path: Path | None, parts: Sequence[nn.Module | Optimizer]) -> int:
    """Restore the parts from a checkpoint, if there is one, and return how much was done."""
    if not (path and path.exists()):
        return 0
    done, states = torch.load(path, weights_only=True)
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)
    return int(done)


def _mention_loss(
    network: MHLSTM, found: Outputs, examples: Examples, batch: Tensor, threads: Tensor
) -> Tensor:
    assert network.meaning
    assert found.targets is not None
    device = found.logits.device
    moods = examples.posterior(examples.moods[batch], threads).to(device)
    intents, meanings = examples.intents[batch].to(device), examples.meanings[batch].to(device)

    def misses(said: Answers) -> Tensor:
        return surprise(said.moods, moods) + _INTENT_LOSS * surprise(said.intents, intents)

    is_first = (examples.firsts[batch] == batch).to(device)
    loss = misses(answers(found.logits, found.targets))
    loss += _THREAD_LEVEL_LOSS * is_first * misses(answers(found.logits))
    words = network.embed(examples.names[batch].to(device))
    meant = network.meaning(found.targets, words, examples.spellings[batch].to(device))
    loss += _MEANING_LOSS * surprise(meant, meanings)
    return loss.mean()


def surprise(said: Tensor, wanted: Tensor, least: float = 1e-6) -> Tensor:
    """Each row's cross entropy, from probabilities. A row of zeros wants nothing.

    An answer whose probability is below the `least` is taken for noise, and teaches nothing.
    """
    return -(wanted * said.clamp(min=least).log()).sum(1)


def _has_bfloat16(device: torch.device) -> bool:
    """A GPU does not count: autocast would run cuDNN's LSTM in float16, which loses gradients."""
    # ATEN_CPU_CAPABILITY can keep torch from using what the CPU has, so both are asked.
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return native and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _optimizers(network: MHLSTM, guess: nn.Linear, plan: Plan) -> list[Optimizer]:
    layers = [*network.embed.modules(), *network.words.modules()] if plan.muon else []
    dense = (layer for layer in layers if isinstance(layer, nn.Linear | nn.LSTM))
    matrices = [w for layer in dense for w in layer.parameters() if w.ndim == 2 and len(w) > 1]
    rest = [w for w in (*network.parameters(), *guess.parameters()) if w not in set(matrices)]
    adam = torch.optim.AdamW(rest, weight_decay=0.01, fused=True)
    if not matrices:
        return [adam]
    return [adam, torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")]
