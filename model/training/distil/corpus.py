"""Chooses what the shipped models may learn from, out of a folder of public sets.

The folder holds sets such as `brands/NAME.jsonl.gz` and `labelled/NAME.jsonl.gz`, in the plain
record with `label`, `split` and `topic`. docs/contributing.md gives each set's source and licence,
and labels/README.md describes the labels and the written posts that come with this package.
"""

import csv
import functools
import gzip
import random
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from moodwire.errors import MoodwireError
from moodwire.model.text import Target
from moodwire.model.training.distil import names
from moodwire.records import LABELS, WINDOW_SIZE, Intent, Label, Post
from moodwire.text.languages import ENGLISH, MULTILINGUAL
from moodwire.text.wording import fingerprint

LABELS_FOLDER = Path(__file__).with_name("labels")
# People's labels, from sets whose licence allows shipped weights: how many texts of each label.
GOLD = {"labelled/tweeteval": 9_000, "labelled/dynasent": 1_000, "labelled/tweet_extraction": 700}
# Likewise with labels for targets, and how many texts in all. TweetEval's come from TOPICS.
GOLD_TARGETS = {"targeted/mams": 1_200, "targeted/newsmtsc": 1_500, "targeted/tsa_md": 400}
TOPICS = "labelled/semeval2017_topics"
MULTILINGUAL_GOLD = {"multilingual/brighter": 900, "multilingual/afrisenti_pt": 300}
UMSAB = "multilingual/umsab"  # Its licence is unstated, so only its training texts are learnt from.
# Sets that people rated and that models are judged on.
JUDGED = ("airline", "gop_debate", "omd", "hcr", "sanders")
JUDGED_TARGETS = ("election", "dong", "mitchell", "compsent")

_OPENING = 60  # so many letters of a fingerprint identify a text, even one that was cut short
_LONGEST_GOLD = 36  # words
# A mention that has one of these moods and intents also tells the mood of its post.
_TELLING = {
    ("negative", "complaint"),
    ("negative", "leaving"),
    ("neutral", "question"),
    ("positive", "praise"),
}
_MOOD_LETTERS = dict(zip("nup", LABELS, strict=True))
_INTENT_LETTERS: dict[str, Intent] = {
    "h": "harm",
    "l": "leaving",
    "c": "complaint",
    "q": "question",
    "w": "wish",
    "t": "praise",
    "r": "news",
    "a": "advert",
    "o": "other",
}
_BRACKETS = re.compile(r"\[([^][|]+)(?:\|(\w\w))?\]")


class Answer(NamedTuple):
    """What is known of one mention. It has no places if the post only stood under its brand."""

    places: Target
    label: Label | None = None
    intent: Intent | None = None
    about_brand: bool | None = None


@dataclass(frozen=True)
class Passage:
    text: str
    label: Label | None = None  # of the whole post
    answers: Sequence[Answer] = ()
    author: str | None = None
    above: Sequence["Passage"] = ()  # the posts that it was labelled under, the oldest first


class CorpusRow(Post, kw_only=True):
    label: Label | None = None
    split: str | None = None
    topic: str | None = None


class LabelRow(msgspec.Struct):
    set: str
    id: str
    start: int | Literal[""]
    end: int | Literal[""]
    topic: str
    in_thread: bool
    about_brand: bool
    label: Label | Literal[""]
    intent: Intent | Literal[""]
    post: Label | None = None  # the label of the whole post, where the reader gave one


class Corpus:
    """Reads the sets, without the texts that models are judged on and the set-aside brands."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.read = folder, functools.cache(self._read)
        held_out = self._held_out()
        self._ids = {row.id for row in held_out}
        self._wordings = {_wording(row.text) for row in held_out}
        self._set_aside = re.compile("|".join(half.pattern for half in set_aside().values()))

    def _read(self, name: str) -> list[CorpusRow]:
        return read_set(self._folder, name)

    def _held_out(self) -> list[CorpusRow]:
        halves = set_aside().values()
        sets = [name for half in halves for name in half.collections + half.general_collections]
        sets += [f"labelled/{name}" for name in JUDGED] + [f"targeted/{n}" for n in JUDGED_TARGETS]
        held_out = [row for name in sets for row in self._read(name)]
        held_out += [row for row in self.read("labelled/tweeteval") if row.split != "train"]
        return held_out + [row for row in self.read(TOPICS) if row.split == "2017test"]

    def allows(self, text: str) -> bool:
        return _wording(text) not in self._wordings and not self._set_aside.search(text.lower())

    def sample(self, name: str) -> list[list[CorpusRow]]:
        """The rows of each text, in a random order that is always the same."""
        rows = (row for row in self.read(name) if row.id not in self._ids)
        texts = [same for same in by_text(rows) if self.allows(same[0].text)]
        texts = list({fingerprint(same[0].text): same for same in texts}.values())
        random.Random(0).shuffle(texts)
        return texts

    def labelled(self, name: str) -> list[Passage]:
        """The posts of one of our files of labels, for training."""
        return [passage for _, passage in self.posts_of(name) if self.allows(passage.text)]

    def written(self, name: str = "written") -> list[Passage]:
        return [passage for passage in written(name) if self.allows(passage.text)]

    def posts_of(self, name: str) -> Iterator[tuple[LabelRow, Passage]]:
        """Each post of one of our files of labels, after the first of its rows."""
        lines = gzip.decompress((LABELS_FOLDER / f"{name}.csv.gz").read_bytes()).decode()
        cells = list(csv.DictReader(lines.splitlines()))
        posts: dict[tuple[str, str], list[LabelRow]] = {}
        for row in msgspec.convert(cells, list[LabelRow], strict=False):
            posts.setdefault((row.set, row.id), []).append(row)
        by_id = functools.cache(lambda name: {row.id: row for row in self.read(name)})
        for (collection, id), rows in posts.items():
            post = by_id(collection)[id]
            answers = [_answer(row, post.text) for row in rows]
            is_telling = len(answers) == 1 and (answers[0].label, answers[0].intent) in _TELLING
            label = rows[0].post or (answers[0].label if is_telling else None)
            above = _above(post, rows[0].topic, by_id(collection)) if rows[0].in_thread else []
            yield rows[0], Passage(post.text, label, answers, post.author, above)

    def rated(self, sets: Mapping[str, int]) -> list[Passage]:
        """So many posts of each label from each set, with people's labels."""
        with_topic = {rows[0].id: rows for rows in self.sample(TOPICS)}
        rated = []
        for name, most in sets.items():
            taken: Counter[Label | None] = Counter()
            for row, *_ in self.sample(name):
                taken[row.label] += 1
                if row.label and taken[row.label] <= most:
                    passage = with_topics(with_topic.get(row.id, [row]))
                    rated.append(replace(passage, label=row.label))
        return rated

    def gold(self) -> list[Passage]:
        """The English posts that people labelled."""
        gold = self.rated(GOLD)
        for name, most in GOLD_TARGETS.items():
            training = (rows for rows in self.sample(name) if rows[0].split in ("train", None))
            passages = (with_topics(r) for r in training if r[0].text.count(" ") < _LONGEST_GOLD)
            # Texts whose targets differ are the ones that teach to tell targets apart.
            rated = [passage for passage in passages if any(a.label for a in passage.answers)]
            gold += sorted(rated, key=lambda p: len({a.label for a in p.answers}) == 1)[:most]
        return gold


class MultilingualCorpus(Corpus):
    """Of a set in many languages, it reads those of the multilingual model."""

    def _read(self, name: str) -> list[CorpusRow]:
        is_mixed = name.startswith("multilingual")
        return [row for row in super()._read(name) if not is_mixed or row.lang in MULTILINGUAL]

    def _held_out(self) -> list[CorpusRow]:
        held_out = [row for row in self.read(UMSAB) if row.split != "train"]
        held_out += self._read("multilingual/semeval2016_targets")
        french = self.posts_of("report_fr")
        return super()._held_out() + held_out + [CorpusRow(r.id, p.text) for r, p in french]


class Half(msgspec.Struct):
    collections: list[str]
    general_collections: list[str]
    pattern: str


def set_aside() -> dict[str, Half]:
    halves = tomllib.loads((LABELS_FOLDER / "set_aside.toml").read_text("utf-8"))
    return msgspec.convert(halves, dict[str, Half])


def read_set(folder: Path, name: str) -> list[CorpusRow]:
    path = folder / f"{name}.jsonl.gz"
    if not path.is_file():
        raise MoodwireError(
            f"{path} is missing; docs/contributing.md lists the sets that are needed"
        )
    return msgspec.json.Decoder(CorpusRow).decode_lines(gzip.decompress(path.read_bytes()))


def by_text(rows: Iterable[CorpusRow]) -> list[list[CorpusRow]]:
    """Group rows by their text, since a targeted set has a row for each target."""
    texts: dict[str, list[CorpusRow]] = {}
    for row in rows:
        texts.setdefault(row.text, []).append(row)
    return list(texts.values())


def with_topics(rows: Sequence[CorpusRow]) -> Passage:
    """A text with its rows' topics and their labels. A topic that it does not name is left out."""
    text, labels = rows[0].text, {row.topic.lower(): row.label for row in rows if row.topic}
    answers = (Answer(names.occurrences(text, topic), label) for topic, label in labels.items())
    return Passage(text, None, [answer for answer in answers if answer.places])


def _wording(text: str) -> str:
    return fingerprint(text)[:_OPENING]


def _answer(row: LabelRow, text: str) -> Answer:
    if row.start == "" or row.end == "":
        return Answer([], row.label or None, row.intent or None)
    places = sorted({(row.start, row.end), *names.occurrences(text, text[row.start : row.end])})
    if not row.about_brand:
        return Answer(places, about_brand=False)
    return Answer(places, row.label or None, row.intent or None, True)


def _above(post: CorpusRow, brand: str, by_id: dict[str, CorpusRow]) -> list[Passage]:
    above: list[Passage] = []
    while post.reply_to_id in by_id and len(above) < WINDOW_SIZE:
        post = by_id[post.reply_to_id]
        named = Answer(names.places_of(post.text, brand))
        above.insert(0, Passage(post.text, None, [named], post.author))
    return above


def written(name: str = "written") -> list[Passage]:
    """The model-written posts, without the companies' turns in their threads."""
    passages: list[Passage] = []
    lines = (LABELS_FOLDER / f"{name}.txt").read_text("utf-8").strip()
    for thread in re.split(r"\n(?!>)", lines):
        posts = [read_written(line) for line in thread.split("\n> ")]
        if any(post.author for post in posts):  # then all the other turns are one customer's
            posts = [replace(post, author=post.author or "customer") for post in posts]
        passages += [replace(post, above=posts[:n][-WINDOW_SIZE:]) for n, post in enumerate(posts)]
    return [passage for passage in passages if passage.label]


def written_in(languages: Iterable[str]) -> list[Passage]:
    names = ("written" if code == ENGLISH else f"written_{code}" for code in languages)
    return [passage for name in names for passage in written(name)]


def read_written(line: str) -> Passage:
    """One line of the written posts.

    >>> passage = read_written("p pt left [Acme|nl] for [Zenith]")
    >>> passage.text, passage.label, passage.answers[0][:3]
    ('left Acme for Zenith', 'positive', ([(5, 9)], 'negative', 'leaving'))
    """
    mood, own, marked = line.split(" ", 2)
    text, *parts = _BRACKETS.split(marked)
    if mood == "-":
        return Passage(_BRACKETS.sub(r"\1", marked), author="company")
    places: dict[tuple[str, str], list[tuple[int, int]]] = {}
    for name, letters, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        key = (name.lower(), letters) if letters else ("", own)
        places.setdefault(key, []).append((len(text), len(text) + len(name)))
        text += name + after
    answers = [
        Answer(spans, about_brand=False)
        if letters == "xo"
        else Answer(spans, _MOOD_LETTERS[letters[0]], _INTENT_LETTERS[letters[1]], True)
        for (_, letters), spans in (places or {("", own): []}).items()
    ]
    return Passage(text, _MOOD_LETTERS[mood], answers)
