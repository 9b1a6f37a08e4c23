"""Keeps a fine-tuned model as sure as it is right. Alerts rest on its scores."""

import torch
from torch import Tensor

from moodwire.model.network import MHLSTM
from moodwire.records import LABELS

_SCALES = torch.linspace(0.4, 2.0, 81)
_HALF_TRUSTED = 100  # errors; so many give the accuracy to within about three points
_LARGEST_SHIFT = 0.06  # since people may correct only the errors that glare


def modesty(beliefs: Tensor, mistaken: Tensor, truths: Tensor) -> Tensor:
    """By how much a model's accuracy is above its mean confidence, from errors alone.

    A model that is too modest errs mostly where it doubts, and one that is too sure errs anywhere.
    So this finds the scale of its logits that makes the errors likeliest, given that they are
    errors. `beliefs` (N, 3) are for any tweets, and `mistaken` (E, 3) for those with `truths` (E).
    """
    sure = _confidence(beliefs)
    likelihood = (
        _scaled(mistaken)[:, torch.arange(len(truths)), truths].log() - (1 - sure).log()[:, None]
    )
    shift = sure[likelihood.sum(1).argmax()] - beliefs.amax(1).mean()
    return (shift * len(truths) / (len(truths) + _HALF_TRUSTED)).clamp(
        -_LARGEST_SHIFT, _LARGEST_SHIFT
    )


def gain(before: Tensor, after: Tensor) -> Tensor:
    """The likely gain in accuracy, which is at most about half the share of changed labels."""
    return (before.argmax(1) != after.argmax(1)).float().mean() / 2


@torch.no_grad()
def calibrate(network: MHLSTM, answers: Tensor, confidence: Tensor) -> None:
    """Scale the logits so that these answers would have this confidence, on average."""
    scale = _SCALES[(_confidence(answers) - confidence).abs().argmin()]
    for layer in (network.classify, *([network.target.verdict] if network.target else [])):
        layer.weight[: len(LABELS)] *= scale
        layer.bias[: len(LABELS)] *= scale


def _confidence(beliefs: Tensor) -> Tensor:
    """The mean, at each scale."""
    return _scaled(beliefs).amax(2).mean(1)


def _scaled(beliefs: Tensor) -> Tensor:
    return (beliefs.clamp(min=1e-6).log() * _SCALES.view(-1, 1, 1)).softmax(2)  # (scales, N, 3)
