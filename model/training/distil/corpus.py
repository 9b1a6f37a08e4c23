"""Chooses what the default model may learn from, out of a folder of public sets.

The folder holds `labelled/`, `targeted/` and `unlabelled/NAME.jsonl.gz`, in the plain record with
`label`, `split` and `topic`. docs/model.md gives each set's source and licence.
"""

import gzip
import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from moodwire.errors import MoodwireError
from moodwire.model.text import OTHER, TARGET, Target, readings
from moodwire.model.training.distil import names
from moodwire.records import Label, Post
from moodwire.text.wording import fingerprint

# Sets whose licence allows shipped weights, with how many texts the teacher takes of each label.
GOLD = {"tweeteval": 11_000, "dynasent": 1_700, "tweet_extraction": 1_000}
# Likewise with labels for targets, and how many texts in all. TweetEval's come from TOPICS.
GOLD_TARGETS = {"mams": 1_800, "newsmtsc": 2_500, "sentfin": 1_500, "finentity": 250, "tsa_md": 600}
TOPICS = "labelled/semeval2017_topics"
# Text for the teacher to label: how many of each set, and how late they come. Texts of lateness 2
# are spread over twice as much of the teacher's queue as those of lateness 1.
TEXT = {
    "labelled/tweeteval": (None, 2),
    TOPICS: (None, 2),
    "labelled/complaints": (None, 1),
    "labelled/dynasent": (None, 1),
    "labelled/tweet_extraction": (25_000, 3),
    "labelled/goemotions": (40_000, 3),
    "labelled/vader_tweets": (None, 2),
    "labelled/financial_news": (4_000, 4),
    "labelled/sentiment140": (20_000, 4),
    "labelled/smile": (1_500, 2),
    "targeted/brand_entities": (None, 1),
    "targeted/semeval2014": (None, 1),
    "targeted/sentihood": (None, 1),
    "targeted/mams": (None, 2),
    "targeted/tsa_md": (None, 1),
    "targeted/newsmtsc": (5_000, 4),
    "targeted/sentfin": (3_000, 4),
    "unlabelled/tweeteval_other": (None, 5),
    "unlabelled/sarcasm_threads": (None, 4),
    "unlabelled/rumoureval": (None, 3),
    "unlabelled/nltk_election": (None, 2),
    "unlabelled/bluesky_threads": (5_000, 4),
    "unlabelled/crisislex": (15_000, 6),
    "unlabelled/stocknet": (6_000, 6),
}
# Sets of opinions, and how many of their texts are read again with two to four things marked.
SEVERAL_TARGETS = {
    "unlabelled/nltk_election": 7_000,
    "unlabelled/tweeteval_other": 2_500,
    "unlabelled/rumoureval": 1_000,
    "unlabelled/sarcasm_threads": 1_500,
}
# Sets that models are judged on. None of their texts is learnt, whichever set repeats it.
JUDGED = ("airline", "gop_debate", "omd", "hcr", "sanders")
JUDGED_TARGETS = ("election", "dong", "mitchell", "compsent")
# Sets with authors, times or replies, whose threads the student is shown as they were.
STREAMS = ("rumoureval", "nltk_election", "sarcasm_threads", "stocknet")

_TO_COMPANIES = ("labelled/complaints", "labelled/smile")  # whose handles are those of brands
_NAMES_MARKED, _ADDRESSEES_MARKED = 0.4, 0.25  # the rest stay plain, as most tweets are in service
_OPENING = 60  # so many letters of a fingerprint identify a text, even one that was cut short
_LONGEST_GOLD, _LONGEST_JOINED = 36, 16  # words
_JOINED, _TRIED_FOR_SEVERAL = 1_200, 30_000
_CLAUSES, _CLAUSE_LATENESS = 60_000, 4
_CLAUSE_END = re.compile(r"(?<=[.,;:!?]) +| +(?=(?:but|and|because|so|while|when) )")
# A student gets denials and comparisons wrong most often, so they come early in the queue.
_HARD = re.compile(
    r"\b(never|without|nothing|no more|hardly|than|instead|prefer|switch\w*|rather|unlike)\b", re.I
)
_JOINTS = (" ", " ", ". ", ", but ", " but ", ", and ", " while ", ". Meanwhile ", "... ", " - ")


@dataclass(frozen=True)
class Passage:
    """A text as the teacher and the student read it: once for each target, or once plain."""

    readings: tuple[str, ...]
    label: Label | None = None  # of the whole text
    verdicts: tuple[Label | None, ...] = ()  # a label for each reading's target, if any is known

    @classmethod
    def of(
        cls,
        text: str,
        targets: Sequence[Target] = (),
        label: Label | None = None,
        verdicts: Sequence[Label | None] = (),
    ) -> "Passage":
        return cls(tuple(readings(text, targets)) or (text,), label, tuple(verdicts))


def join(first: str, second: str, rng: random.Random) -> tuple[str, str]:
    """Two readings as one text, read for the first one's target and for the second one's."""
    joint = rng.choice(_JOINTS)
    first = first if joint == " " else first.rstrip(".!, ")
    return (
        first + joint + second.replace(TARGET, OTHER),
        first.replace(TARGET, OTHER) + joint + second,
    )


class CorpusRow(Post, kw_only=True):
    label: Label | None = None
    split: str | None = None
    topic: str | None = None


@dataclass
class Corpus:
    gold: list[Passage]
    validation: list[Passage]  # TweetEval's, plain
    target_validation: list[Passage]  # election's
    texts: list[str]  # as they were written
    queue: list[Passage]  # for the teacher to judge, the most useful first
    streams: list[list[CorpusRow]]


class _Sets:
    """Reads sets without the texts that models are judged on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        held_out = [row for row in read_set(folder, "labelled/tweeteval") if row.split != "train"]
        held_out += [row for row in read_set(folder, TOPICS) if row.split == "2017test"]
        held_out += [row for name in JUDGED for row in read_set(folder, f"labelled/{name}")]
        held_out += [row for name in JUDGED_TARGETS for row in read_set(folder, f"targeted/{name}")]
        self._ids = {row.id for row in held_out}
        self._wordings = {_wording(row.text) for row in held_out}

    def allows(self, text: str) -> bool:
        return _wording(text) not in self._wordings

    def sample(self, name: str) -> list[list[CorpusRow]]:
        """The rows of each text, in a random order that is always the same."""
        rows = (row for row in read_set(self._folder, name) if row.id not in self._ids)
        texts = [same for same in by_text(rows) if self.allows(same[0].text)]
        texts = list({fingerprint(same[0].text): same for same in texts}.values())
        random.Random(0).shuffle(texts)
        return texts


def read_corpus(folder: Path) -> Corpus:
    sets = _Sets(folder)
    samples = {name: sets.sample(name) for name in TEXT}
    tweeteval = read_set(folder, "labelled/tweeteval")
    election = [row for row in read_set(folder, "targeted/election") if row.split == "validation"]
    chosen = {
        fingerprint(rows[0].text): (name, rows)
        for name, (most, _) in TEXT.items()
        for n, rows in enumerate(samples[name])
        if most is None or n < most or names.brands(rows[0].text)
    }
    texts = [rows[0].text for _, rows in chosen.values()]
    clauses = [part for key, part in _clauses(texts) if key not in chosen and sets.allows(part)]
    proper_names = names.ProperNames(texts)
    queue = _queue(chosen.values(), proper_names, clauses[:_CLAUSES])
    return Corpus(
        gold=_gold(sets, samples),
        validation=[Passage((r.text,), r.label) for r in tweeteval if r.split == "validation"],
        target_validation=[with_topics(rows) for rows in by_text(election)],
        texts=texts,
        queue=_with_several_targets(samples, proper_names) + queue,
        streams=[read_set(folder, f"unlabelled/{name}") for name in STREAMS],
    )


def read_set(folder: Path, name: str) -> list[CorpusRow]:
    path = folder / f"{name}.jsonl.gz"
    if not path.is_file():
        raise MoodwireError(
            f"{path} is missing; docs/model.md lists the sets that the folder needs"
        )
    return msgspec.json.Decoder(CorpusRow).decode_lines(gzip.decompress(path.read_bytes()))


def by_text(rows: Iterable[CorpusRow]) -> list[list[CorpusRow]]:
    """Group rows by their text, since a targeted set has a row for each target."""
    texts: dict[str, list[CorpusRow]] = {}
    for row in rows:
        texts.setdefault(row.text, []).append(row)
    return list(texts.values())


def topics(rows: Sequence[CorpusRow]) -> tuple[list[Target], list[Label | None]]:
    """Where a text names its rows' topics, and their labels. An unnamed topic is left out."""
    labels = {row.topic.lower(): row.label for row in rows if row.topic}
    named = {topic: spans for topic in labels if (spans := names.occurrences(rows[0].text, topic))}
    return list(named.values()), [labels[topic] for topic in named]


def with_topics(rows: Sequence[CorpusRow], label: Label | None = None) -> Passage:
    targets, verdicts = topics(rows)
    return Passage.of(rows[0].text, targets, label, verdicts)


def _wording(text: str) -> str:
    return fingerprint(text)[:_OPENING]


def _gold(sets: _Sets, samples: dict[str, list[list[CorpusRow]]]) -> list[Passage]:
    with_topic = {rows[0].id: rows for rows in samples[TOPICS]}
    gold = []
    for name, most in GOLD.items():
        taken: Counter[Label | None] = Counter()
        for row, *_ in samples[f"labelled/{name}"]:
            taken[row.label] += 1
            if row.label and taken[row.label] <= most:
                rows = with_topic.get(row.id)
                gold.append(
                    with_topics(rows, row.label) if rows else Passage((row.text,), row.label)
                )
    for name, most in GOLD_TARGETS.items():
        training = (r for r in sets.sample(f"targeted/{name}") if r[0].split in ("train", None))
        passages = (with_topics(r) for r in training if r[0].text.count(" ") < _LONGEST_GOLD)
        # Texts whose targets differ are the ones that teach to tell targets apart.
        rated = [passage for passage in passages if any(passage.verdicts)]
        gold += sorted(rated, key=lambda passage: len(set(passage.verdicts)) == 1)[:most]
    return gold + _joined(gold)


def _joined(gold: Sequence[Passage]) -> list[Passage]:
    """Pairs of short texts with one target each, of different labels."""
    rng = random.Random(0)
    short: dict[Label, list[str]] = {}
    for passage in gold:
        match passage:
            case Passage((text,), _, (verdict,)) if verdict and text.count(" ") < _LONGEST_JOINED:
                short.setdefault(verdict, []).append(text)
    pairs = (rng.sample(sorted(short), 2) for _ in range(_JOINED if len(short) > 1 else 0))
    return [
        Passage(join(rng.choice(short[a]), rng.choice(short[b]), rng), None, (a, b))
        for a, b in pairs
    ]


def _clauses(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Short clauses, each after its fingerprint. They show which part of a text has its mood."""
    parts = (part for text in texts for part in _CLAUSE_END.split(text))
    short = {fingerprint(p): p for p in parts if 4 <= p.count(" ") < 12 and "http" not in p}
    return random.Random(0).sample(list(short.items()), len(short))


def _with_several_targets(
    samples: dict[str, list[list[CorpusRow]]], proper_names: names.ProperNames
) -> list[Passage]:
    """Texts with several things marked. They are cheap, as the teacher reads each only once."""
    rng, passages = random.Random(0), []
    for name, most in SEVERAL_TARGETS.items():
        found = []
        for row, *_ in samples[name][:_TRIED_FOR_SEVERAL]:
            spans = proper_names.with_subjects(row.text)
            spans = sorted(rng.sample(spans, min(len(spans), rng.choice([2, 3, 3, 4]))))
            if len(spans) > 1:
                found.append(Passage.of(row.text, [[span] for span in spans]))
        passages += found[:most]
    return passages


def _queue(
    chosen: Iterable[tuple[str, list[CorpusRow]]],
    proper_names: names.ProperNames,
    clauses: list[str],
) -> list[Passage]:
    """Marked and plain texts, mixed so that any first part of them can teach a student."""
    rng, queue = random.Random(0), []

    def add(text: str, targets: list[Target], lateness: float) -> None:
        brands = names.brands(text)
        if brands and not targets:
            targets = brands
        elif not targets and rng.random() < _NAMES_MARKED:
            targets = proper_names(text)
        if not targets and rng.random() < _ADDRESSEES_MARKED:
            targets = names.addressee(text)
        lateness = 1 if brands or _HARD.search(text) else lateness * (0.7 if targets else 1)
        queue.append((rng.random() * lateness, Passage.of(text, targets)))

    for name, rows in chosen:
        text = rows[0].text
        targets = names.handles(text) if name in _TO_COMPANIES else []
        if name.startswith("targeted/") or (name == TOPICS and rng.random() < 0.5):
            targets, _ = topics(rows)
        add(text, targets, TEXT[name][1])
    for clause in clauses:
        add(clause, [], _CLAUSE_LATENESS)
    return [passage for _, passage in sorted(queue, key=lambda place: place[0])]
