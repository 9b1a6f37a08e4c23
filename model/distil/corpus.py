"""Chooses what the default model may learn from, out of a folder of public sets.

The folder holds `labelled/NAME.jsonl.gz` and `unlabelled/NAME.jsonl.gz`, in the plain record
with `label` and `split`. docs/model.md gives each set's source and licence.
"""

import gzip
import random
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from moodwire.errors import MoodwireError
from moodwire.records import Label, Post, fingerprint

# Sets whose licence allows shipped weights, with how many gold labels the teacher takes from each.
GOLD = {"tweeteval": None, "dynasent": 6_000, "tweet_extraction": 6_000}
# Text for the teacher to label, likewise. The share and disaster tweets are many and much alike.
TEXT = {
    "labelled/tweeteval": None,
    "labelled/semeval2017_topics": None,
    "labelled/tweet_extraction": 25_000,
    "labelled/goemotions": 40_000,
    "labelled/dynasent": None,
    "labelled/vader_tweets": None,
    "labelled/financial_news": 4_000,
    "unlabelled/tweeteval_other": None,
    "unlabelled/sarcasm_threads": None,
    "unlabelled/rumoureval": None,
    "unlabelled/nltk_election": None,
    "unlabelled/crisislex": 15_000,
    "unlabelled/stocknet": 6_000,
}
# Sets that models are judged on. None of their texts is learnt, whichever set repeats it.
JUDGED = ("airline", "gop_debate", "omd", "hcr", "sanders")
_CLAUSES = 60_000
_CLAUSE_END = re.compile(r"(?<=[.,;:!?]) +| +(?=(?:but|and|because|so|while|when) )")
# Sets with authors, times or replies, whose threads the student is shown as they were.
STREAMS = ("rumoureval", "nltk_election", "sarcasm_threads", "stocknet")


class Row(Post, kw_only=True):
    label: Label | None = None
    split: str | None = None


@dataclass
class Corpus:
    gold: dict[str, Label]
    validation: dict[str, Label]
    texts: list[str]
    clauses: list[str]  # they cost the teacher little, and show which part of a text has its mood
    streams: list[list[Row]]


def read_corpus(folder: Path) -> Corpus:
    tweeteval = _rows(folder, "labelled/tweeteval")
    held_out = [row for row in tweeteval if row.split != "train"]
    held_out += [row for name in JUDGED for row in _rows(folder, f"labelled/{name}")]
    barred = {row.id for row in held_out} | {fingerprint(row.text) for row in held_out}

    def sample(name: str, most: int | None) -> list[Row]:
        rows = {fingerprint(row.text): row for row in _rows(folder, name)}
        free = [
            row
            for key, row in rows.items()
            if key not in barred and row.id not in barred and row.split != "2017test"
        ]
        random.Random(0).shuffle(free)
        return free[:most]

    gold = [row for name, most in GOLD.items() for row in sample(f"labelled/{name}", most)]
    rest = [row for name, most in TEXT.items() for row in sample(name, most)]
    texts = {fingerprint(row.text): row.text for row in rest + gold}
    parts = (part for text in texts.values() for part in _CLAUSE_END.split(text))
    short = {fingerprint(p): p for p in parts if 4 <= p.count(" ") < 12 and "http" not in p}
    clauses = [part for key, part in short.items() if key not in texts and key not in barred]
    random.Random(0).shuffle(clauses)
    return Corpus(
        gold={row.text: row.label for row in gold if row.label},
        validation={r.text: r.label for r in tweeteval if r.split == "validation" and r.label},
        texts=list(texts.values()),
        clauses=clauses[:_CLAUSES],
        streams=[_rows(folder, f"unlabelled/{name}") for name in STREAMS],
    )


def _rows(folder: Path, name: str) -> list[Row]:
    path = folder / f"{name}.jsonl.gz"
    if not path.is_file():
        raise MoodwireError(
            f"{path} is missing; docs/model.md lists the sets that the folder needs"
        )
    return msgspec.json.Decoder(Row).decode_lines(gzip.decompress(path.read_bytes()))
