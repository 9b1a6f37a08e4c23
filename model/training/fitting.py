"""Trains an MHLSTM on gold labels, or on a teacher's probabilities."""

import copy
import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from msgspec import structs
from torch import Tensor, nn

from moodwire.model.folder import Model, Shape
from moodwire.model.network import MHLSTM, PAD, depart
from moodwire.model.text import MARKERS
from moodwire.model.tokens import Tokens
from moodwire.model.training.examples import Examples
from moodwire.ports import Progress

log = logging.getLogger(__name__)


def by_length(
    lengths: Sequence[int], size: int, rng: random.Random | None = None
) -> list[list[int]]:
    """Batches of indices into `lengths`. With `rng`, their make-up and order are shuffled."""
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


@dataclass(frozen=True)
class Plan:
    epochs: int = 4
    batch: int = 64
    rate: float = 2e-3
    dropout: float = 0.3
    balance: float = 1.0  # classes weigh as their rarity to this power
    with_threads: float = 0.3  # the share of batches that are shown context
    hinting: float = 0.0  # the weight of guessing the hints, beside that of the label
    departing: float = 0.0  # the cost of a target's leaving its tweet's label altogether
    muon: bool = False  # for the word level's matrices: quicker from scratch, with large batches
    keep_best: bool = True  # the epoch that did best on validation, and not the last
    seed: int = 0


def new_model(tokens: Tokens, embeddings: Tensor, size: int, own_encoders: bool = False) -> Model:
    vocabulary, width = embeddings.shape
    network = MHLSTM(Shape(vocabulary, width, size, size, 3 if own_encoders else 1))
    network.embed.weight.data.copy_(embeddings)
    return Model(network, tokens)


def with_target_head(model: Model) -> Model:
    """A copy that scores plain tweets alike, and has markers and an untrained head for targets."""
    tokens, old = Tokens.of([*model.tokens.pieces, *MARKERS]), model.network
    network = MHLSTM(
        structs.replace(old.shape, vocabulary=len(tokens.pieces), target=old.shape.hidden)
    )
    table = old.embed.weight.detach()
    markers = table.mean(0) + table.std(0) * torch.randn_like(network.embed.weight[len(table) :])
    network.load_state_dict(old.state_dict() | {"embed.weight": torch.cat([table, markers])}, False)
    return replace(model, network=network.eval(), tokens=tokens, version="unsaved")


def forbid_unseen(model: Model, examples: Examples) -> None:
    """Keep a new model from answering with a class that it will never be shown."""
    model.network.classify.bias.data[examples.beliefs.sum(0) == 0] = -100


def fit(
    model: Model,
    examples: Examples,
    plan: Plan,
    validate: Callable[[Model], float],
    progress: Progress,
) -> None:
    torch.manual_seed(plan.seed)
    rng = random.Random(plan.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = model.network
    marker = model.marker if examples.verdicts.any() else None
    for layer in network.modules():
        if isinstance(layer, nn.Dropout):
            layer.p = plan.dropout

    tokens = [np.array(model.tokens(text), np.int32) for text in examples.texts]
    labelled = (examples.beliefs + examples.verdicts).sum(1).nonzero().flatten()
    lengths = [len(tokens[n]) for n in labelled.tolist()]
    shares = (examples.beliefs + examples.verdicts)[labelled].mean(0)
    shares /= shares.sum()
    # A file without neutral tweets says nothing of when neutral is right, so its score is left out.
    unseen = torch.where(shares > 0, 0.0, -1e4).to(device)
    weights = torch.where(shares > 0, shares**-plan.balance, 0.0)
    weights = (weights / (weights @ shares)).to(device)

    # Used in training alone: from a tweet's vector to its hints.
    guess = nn.Linear(network.shape.hidden, max(examples.hints.shape[1], 1))
    optimizers = _optimizers(network.to(device), guess.to(device), plan)
    best: tuple[float, dict[str, Tensor]] | None = None
    for epoch in range(plan.epochs):
        network.to(device).train()
        batches = by_length(lengths, plan.batch, rng)
        for step in progress(range(len(batches)), f"Epoch {epoch + 1} of {plan.epochs}"):
            done = (epoch + (step + 0.5) / len(batches)) / plan.epochs
            batch = labelled[batches[step]]
            threads = examples.threads[batch, :, :0]
            if rng.random() < plan.with_threads:
                threads = examples.draw_threads(batch)
            with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
                logits, vectors, adjustments = logits_of(network, tokens, batch, threads, marker)
            target = examples.target(batch, threads).to(device)
            loss = nn.functional.cross_entropy(logits.float() + unseen, target, weights)
            if adjustments is not None:
                # Detached, so that a target's label never pulls its tweet's along.
                found = depart((logits.detach().float() + unseen).softmax(1), adjustments)
                verdicts = examples.verdict(batch, threads).to(device) * weights
                loss -= (verdicts * found.clamp(min=1e-6).log()).sum(1).mean()
                loss += plan.departing * (1 - adjustments[:, -1]).mean()
            if plan.hinting:
                hints = examples.hints[batch].to(device)
                misses = (guess(vectors.float()) - hints) * hints.any(1, keepdim=True)
                loss += plan.hinting * misses.square().mean()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = plan.rate * min(done / 0.03, (1 - done) / 0.97)
                optimizer.step()
                optimizer.zero_grad()
        network.cpu().eval()
        score = validate(model)
        log.info("epoch %d: %.1f on validation", epoch + 1, score)
        if plan.keep_best and (best is None or score >= best[0]):
            best = score, copy.deepcopy(network.state_dict())
    if best:
        network.load_state_dict(best[1])


def _has_bfloat16(device: torch.device) -> bool:
    """Not on a GPU, where autocast would run cuDNN's LSTM in float16 and lose small gradients."""
    # The last is what torch will use, which ATEN_CPU_CAPABILITY can lower.
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return native and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _optimizers(network: MHLSTM, guess: nn.Linear, plan: Plan) -> list[torch.optim.Optimizer]:
    layers = [*network.embed.modules(), *network.words.modules()] if plan.muon else []
    dense = (layer for layer in layers if isinstance(layer, nn.Linear | nn.LSTM))
    matrices = [w for layer in dense for w in layer.parameters() if w.ndim == 2 and len(w) > 1]
    rest = [w for w in (*network.parameters(), *guess.parameters()) if w not in set(matrices)]
    adam = torch.optim.AdamW(rest, weight_decay=0.01, fused=True)
    if not matrices:
        return [adam]
    return [adam, torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")]


class Outputs(NamedTuple):
    logits: Tensor
    vectors: Tensor
    adjustments: Tensor | None  # the target head's, if a marker was given


def logits_of(
    network: MHLSTM,
    tokens: Sequence[np.ndarray],
    batch: Tensor,
    threads: Tensor,
    marker: int | None = None,
) -> Outputs:
    """The network's outputs for a batch. Each tweet that it needs is encoded once."""
    device = network.classify.weight.device
    padded = nn.functional.pad(threads, (0, 1), value=-1)
    ends = (threads >= 0).sum(2, keepdim=True)
    padded.scatter_(2, ends, batch.view(-1, 1, 1).expand_as(ends))
    needed = padded[padded >= 0].unique()
    rows = [torch.from_numpy(tokens[n]) for n in needed.tolist()]
    words = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD).to(device)
    places = torch.where(padded < 0, -1, torch.searchsorted(needed, padded))
    vectors, states = network.read(words)
    own, adjustments = torch.searchsorted(needed, batch), None
    if network.target and marker is not None:
        adjustments = network.target(states[own], words[own] != PAD, words[own] == marker)
    return Outputs(network.judge(vectors, places.to(device)), vectors[0, own], adjustments)
