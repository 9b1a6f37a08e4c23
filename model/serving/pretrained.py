"""Scores tweets with any sentiment model that Hugging Face's transformers can load."""

import hashlib
import logging
import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from moodwire.errors import MoodwireError
from moodwire.model.serving.torch_engine import watched
from moodwire.ports import FindBrands, Scorer
from moodwire.records import LABELS, InContext, Label, Scores, Verdict
from moodwire.text.links import LINK
from moodwire.text.wording import excerpt
from moodwire.text.words import stem_of

log = logging.getLogger(__name__)

_AT_ONCE, _MOST_TOKENS = 32, 256
_HANDLE, _LINK = re.compile(r"(?<!\w)@\w+(?:\.\w+)*"), re.compile(LINK)
_MOOD = re.compile(r"\b(neg|neu|pos)(?:ati\w*|tr\w*|iti\w*)?\b")
_BY_START = {label[:3]: label for label in LABELS}
_SCALES = [
    {"-1": "neg", "0": "neu", "1": "pos"},
    {"1": "neg", "2": "neg", "3": "neu", "4": "pos", "5": "pos"},
]


class PretrainedScorer(Scorer):
    """A scorer that reads each text alone, with no context and no brand."""

    name, slow = "transformers", True

    def __init__(self, source: str, labels: Sequence[Label] = ()) -> None:
        """`source` is a name on the hub, or a folder. `labels` gives the mood of each class."""
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._tokenizer, network = _load(source)
        self._network, self._turn = network.to(self._device), threading.Lock()
        classes = [str(name) for _, name in sorted(network.config.id2label.items())]
        labels = labels or labels_of(classes)
        if len(labels) != len(classes) or not {"negative", "positive"} <= set(labels):
            raise MoodwireError(
                f"its classes are {', '.join(classes)}; give `labels` with a mood for each in that "
                "order, negative and positive among them (see docs/labels.md)"
            )
        if "neutral" not in labels:
            log.warning("%s has no neutral class, so it calls every tweet good or bad", source)
        self._sums = torch.eye(len(LABELS))[[LABELS.index(label) for label in labels]]  # (C, 3)
        # Any training changes the last layer, so a retrained folder gets a new version.
        last = list(network.parameters())[-2:]
        checksum = hashlib.sha256(str([labels, *(weights.tolist() for weights in last)]).encode())
        self.version = f"{Path(source).name}@{checksum.hexdigest()[:8]}"
        self.score(["a", "a b c"])  # so that a model which cannot work fails at the start

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Verdict]]:
        return lambda: list(map(Verdict, self.score([item.tweet.text for item in batch])))

    @torch.inference_mode()
    def score(self, texts: Sequence[str]) -> list[Scores]:
        masked = [_masked(text) for text in texts]
        different = sorted(dict.fromkeys(masked), key=len)
        found: dict[str, list[float]] = {}
        most = min(_MOST_TOKENS, self._tokenizer.model_max_length)
        for at in range(0, len(different), _AT_ONCE):
            part = different[at : at + _AT_ONCE]
            with self._turn:  # a tokenizer refuses two threads at once
                tokens = self._tokenizer(
                    part, padding=True, truncation=True, max_length=most, return_tensors="pt"
                )
            with watched(self._device):
                logits = self._network(**tokens.to(self._device)).logits.cpu()  # (B, C)
            if not logits.isfinite().all():
                raise FloatingPointError("the model gave scores that are not numbers")
            rows = (logits.softmax(1) @ self._sums).double().round(decimals=4).tolist()
            found.update(zip(part, rows, strict=True))
        return [Scores(*found[text]) for text in masked]


def labels_of(classes: Sequence[str]) -> list[Label]:
    """The mood of each of a model's classes, or an empty list if their names leave any doubt.

    >>> labels_of(["POS", "Very_Negative", "neutro"]), labels_of(["LABEL_0", "LABEL_1"])
    (['positive', 'negative', 'neutral'], [])
    """
    names = [stem_of(name).replace("_", " ") for name in classes]
    numbers = [re.sub(r"[+\s]|stars?", "", name) for name in names]
    for scale in _SCALES:
        if sorted(numbers) == sorted(scale):
            return [_BY_START[scale[number]] for number in numbers]
    moods = [[] if re.search(r"\bno[nt]?\b", name) else _MOOD.findall(name) for name in names]
    return [_BY_START[its[0]] for its in moods] if all(len(its) == 1 for its in moods) else []


def _load(source: str) -> tuple[Any, Any]:
    """Load a tokenizer and a network. Code that comes with a model is never run."""
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    network, report = transformers.AutoModelForSequenceClassification.from_pretrained(
        source, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
    )
    # For what is missing, transformers makes up random weights or an empty vocabulary.
    if report["missing_keys"]:
        raise MoodwireError("it was not trained to classify texts; name a sentiment model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if len(tokenizer) < network.config.get_text_config().vocab_size / 2:
        raise MoodwireError("its tokenizer's files are missing")
    return tokenizer, network


def _masked(text: str) -> str:
    """Mask handles and links, as they were in the training of XLM-T and most models of tweets."""
    return _HANDLE.sub("@user", _LINK.sub("http", excerpt(text)))
