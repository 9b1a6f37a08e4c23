"""Builds the scorers that the settings `model`, `engine` and `languages` name.

torch and transformers are optional and slow to load, so only a scorer that needs them imports them.
"""

import functools
import importlib.util
import logging
import pkgutil
import re
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from moodwire import metrics
from moodwire.errors import MissingExtraError, MoodwireError, cause_of
from moodwire.model import folder
from moodwire.model.serving.scorer import ONNX, Engine, MHLSTMScorer
from moodwire.model.serving.vader import VaderScorer
from moodwire.ports import FindBrands, Languages, Scorer
from moodwire.records import EngineName, InContext, Label, Post, Verdict
from moodwire.text.languages import ENGLISH, MULTILINGUAL, OFF, code_of

log = logging.getLogger(__name__)

ReadModel = Callable[[str], folder.Saved]
_IMPORT_PATH = re.compile(r"[\w.]{2,}:[\w.]+")  # a single letter would be a drive on Windows


def load_scorers(
    name: str, languages: Languages, engine: EngineName, read: ReadModel, cached: int
) -> dict[str, list[Scorer]]:
    """Each language's scorers, the best first. A scorer that cannot start is an error.

    English has its entry in `languages` first, if there is one, then `name`, and then VADER.
    Another language has its entry, or else the multilingual part of `name` if that reads it.
    """
    named = _named_scorers(languages)
    scorers = {code: [its] for code, its in named.items() if its is not None}
    english = scorers.setdefault(ENGLISH, [])
    if name == VaderScorer.name:
        metrics.engine.labels(VaderScorer.title, "cpu").set(1)
    else:
        networks = _network_scorers(read(name), engine, cached)
        english += networks
        inner = str(folder.multilingual_of(name))
        others: list[Scorer] = [OnDemand(inner, read, n.engine, cached) for n in networks]
        scorers |= {code: others for code in MULTILINGUAL if code not in named}
    english.append(VaderScorer())
    return scorers


class OnDemand(Scorer):
    """A network that is loaded for its first post, so that it costs nothing until then."""

    name = MHLSTMScorer.name

    def __init__(self, name: str, read: ReadModel, engine: Engine, cached: int) -> None:
        self.version, self.engine = folder.version_of(name), engine
        self._loaded = functools.cache(lambda: MHLSTMScorer(read(name), engine, cached))
        self._turn = threading.Lock()

    def begin(
        self, batch: Sequence[InContext], find: FindBrands | None = None
    ) -> Callable[[], list[Verdict]]:
        with self._turn:
            scorer = self._loaded()
        self.version = scorer.version  # The folder may have been replaced meanwhile.
        return scorer.begin(batch, find)


def choose_engines(name: EngineName) -> list[Engine]:
    """The engine to use, then any that takes over if it fails."""
    if name == "onnx" or (name == "auto" and not _may_have_gpu()):
        return [ONNX]
    if not importlib.util.find_spec("torch"):
        raise MissingExtraError(f"the engine {name}", "gpu")
    from moodwire.model.serving.torch_engine import TorchEngine, gpu_name

    if name == "torchscript":
        return [Engine("TorchScript", "cpu", TorchEngine)]
    on_gpu = functools.partial(TorchEngine, device="cuda")
    return [Engine("TorchScript", "cuda", on_gpu, gpu_name()), ONNX]


def _may_have_gpu() -> bool:
    """Look for a program of NVIDIA's driver, since asking torch would need its slow import."""
    return bool(shutil.which("nvidia-smi") and importlib.util.find_spec("torch"))


def _network_scorers(model: folder.Saved, engine: EngineName, cached: int) -> list[MHLSTMScorer]:
    try:
        best, *others = choose_engines(engine)
        return [_tried(model, best, cached), *(MHLSTMScorer(model, e, cached) for e in others)]
    except MoodwireError as error:
        if engine != "auto" or not _may_have_gpu():
            raise
        log.warning("%s. The CPU labels instead; the engine onnx skips this try", error)
        return [_tried(model, ONNX, cached)]


def _tried(model: folder.Saved, engine: Engine, cached: int) -> MHLSTMScorer:
    """A scorer that has labelled a trial post, so that a broken engine shows at the start."""
    try:
        scorer = MHLSTMScorer(model, engine, cached)
        scorer.score([InContext(Post("", "a trial"))])
    except Exception as error:
        fault = f"the model does not run in {engine.title}: {cause_of(error)}"
        raise MoodwireError(fault) from error
    metrics.engine.labels(engine.name, engine.device).set(1)
    return scorer


class _HubModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: Annotated[str, msgspec.Meta(min_length=1)]
    labels: tuple[Label, ...] = ()


def _named_scorers(languages: Languages) -> dict[str, Scorer | None]:
    """The scorers of the setting `languages`, by code. Languages that name one model share it."""
    chosen: dict[str, Scorer | _HubModel | None] = {}
    for name, given in languages.items():
        if not (code := code_of(name)):
            raise MoodwireError(f"languages: {name!r} is no language; give a code such as de")
        if code in chosen:
            raise MoodwireError(f"languages: {name!r} is {code} again; a language has one model")
        if given == OFF and code == ENGLISH:
            raise MoodwireError(f"languages: {name} cannot be turned off; name a model for it")
        try:
            chosen[code] = None if given == OFF else _choice(given)
        except (msgspec.ValidationError, ImportError, AttributeError) as error:
            raise MoodwireError(f"languages: {name}: {error} (see docs/labels.md)") from None
    load = functools.cache(_pretrained_scorer)
    return {code: load(c) if isinstance(c, _HubModel) else c for code, c in chosen.items()}


def _choice(given: object) -> Scorer | _HubModel:
    if isinstance(given, str):
        given = pkgutil.resolve_name(given) if _IMPORT_PATH.fullmatch(given) else {"model": given}
    if isinstance(given, Scorer) and not isinstance(given, type):
        return given
    if not isinstance(given, Mapping):
        raise MoodwireError(f"languages: {given!r} is no model's name, nor an instance of Scorer")
    return msgspec.convert(given, _HubModel)


def _pretrained_scorer(choice: _HubModel) -> Scorer:
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise MissingExtraError("the setting `languages`", "languages")
    from moodwire.model.serving.pretrained import PretrainedScorer

    path = Path(choice.model).expanduser()
    try:
        return PretrainedScorer(str(path) if path.is_dir() else choice.model, choice.labels)
    except Exception as error:  # the hub, the tokenizers and torch each have errors of their own
        cause = str(error).strip().partition("\n")[0]
        fault = "cannot be used" if path.is_dir() else "is no folder, nor a usable model's name"
        raise MoodwireError(f"languages: {choice.model!r} {fault}: {cause}") from error
