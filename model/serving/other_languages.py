"""Sends the languages of the `languages` setting to their own models."""

import importlib.util
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Protocol

import msgspec

from moodwire import metrics
from moodwire.errors import DeviceLostError, MissingExtraError, MoodwireError, cause_of
from moodwire.model.language import language_of
from moodwire.records import InContext, Label, Result, Scores, Verdict
from moodwire.text.languages import ENGLISH, code_of

log = logging.getLogger(__name__)

# By language: a model's name or folder, or a table with the fields of a `Choice`.
Languages = Mapping[str, str | Mapping[str, object]]
_MOST_RESCORED = 200  # such a model is slow, and tweets wait meanwhile


class Choice(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: Annotated[str, msgspec.Meta(min_length=1)]
    labels: tuple[Label, ...] = ()


class TextScorer(Protocol):
    name: str
    version: str

    def score(self, texts: Sequence[str]) -> list[Scores]: ...


class OtherLanguages:
    """There is no fallback. VADER reads only English, so what a model fails on stays unscored."""

    def __init__(self, scorers: Mapping[str, TextScorer]) -> None:
        self._scorers = scorers

    @classmethod
    def load(cls, languages: Languages) -> "OtherLanguages":
        """Languages that name the same model share it."""
        choices = _choices(languages)
        loaded = {choice: _load(choice) for choice in dict.fromkeys(choices.values())}
        return cls({code: loaded[choice] for code, choice in choices.items()})

    def label(self, results: Sequence[Result]) -> None:
        """Give each that is not in English its label, or the reason why it has none."""
        by_language = defaultdict(list)
        for result in results:
            if result.language and result.language != ENGLISH:
                by_language[result.language].append(result)
        for code, its in by_language.items():
            scorer, reason = self._scorers.get(code), f"the model reads English, not {code}"
            if scorer and (all_scores := _tried(scorer, [result.text for result in its])):
                for result, scores in zip(its, all_scores, strict=True):
                    result.label, result.scores = scores.label, scores
                    result.model, result.model_version = scorer.name, scorer.version
                continue
            if scorer:
                reason = f"the model for {code} failed"
                metrics.language_failures.inc(len(its))
            for result in its:
                result.reason = reason

    def rescore(self, name: str, batch: Sequence[InContext]) -> dict[str, Verdict] | None:
        """By id, for a sample of the tweets in that scorer's languages."""
        its = {code: s for code, s in self._scorers.items() if name == f"{s.name} {s.version}"}
        if not its:
            return None
        tweets = [item.tweet for item in batch if language_of(item.tweet) in its]
        tweets = tweets[:: 1 + len(tweets) // _MOST_RESCORED]
        if (all_scores := _tried(next(iter(its.values())), [t.text for t in tweets])) is None:
            return None
        return {t.id: Verdict(scores) for t, scores in zip(tweets, all_scores, strict=True)}


def _tried(scorer: TextScorer, texts: Sequence[str]) -> list[Scores] | None:
    try:
        return scorer.score(texts)
    except DeviceLostError:
        raise
    except Exception as error:
        log.warning(
            "%s failed on %d of the tweets: %s", scorer.version, len(texts), cause_of(error)
        )
        return None


def _choices(languages: Languages) -> dict[str, Choice]:
    choices = {}
    for name, given in languages.items():
        if not (code := code_of(name)):
            raise MoodwireError(f"languages: {name!r} is no language; give a code such as de")
        if code == ENGLISH:
            raise MoodwireError("languages: English has its own setting, `model`")
        if code in choices:
            raise MoodwireError(f"languages: {name!r} is {code} again; a language has one model")
        try:
            table = {"model": given} if isinstance(given, str) else given
            choices[code] = msgspec.convert(table, Choice)
        except msgspec.ValidationError as error:
            raise MoodwireError(f"languages: {name}: {error} (see docs/languages.md)") from None
    return choices


def _load(choice: Choice) -> TextScorer:
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise MissingExtraError("the setting `languages`", "languages")
    from moodwire.model.serving.pretrained import PretrainedScorer

    folder = Path(choice.model).expanduser()
    source = str(folder) if folder.is_dir() else choice.model
    try:
        return PretrainedScorer(source, choice.labels)
    except Exception as error:  # the hub, the tokenizers and torch each have errors of their own
        cause = str(error).strip().partition("\n")[0]
        fault = "cannot be used" if folder.is_dir() else "is no folder, nor a usable model's name"
        raise MoodwireError(f"languages: {choice.model!r} {fault}: {cause}") from error
