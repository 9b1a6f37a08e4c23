"""Turns texts into token ids, by preparing their words and cutting those into word pieces."""

import functools
import re
from array import array
from collections.abc import Iterable
from importlib.resources import files
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from moodwire.model.text import MENTION, prepare_word, split
from moodwire.text.wording import excerpt
from moodwire.text.words import WordCache

# The first is padding. A text of nothing but a link is one [EMPTY].
SPECIAL = ("[PAD]", "[UNK]", "[EMPTY]", MENTION)
_EMPTY = array("i", [SPECIAL.index("[EMPTY]")]).tobytes()
_HEAD, _TAIL = 96 * len(_EMPTY), 32 * len(_EMPTY)
_ASCII_PART = re.compile(r"[a-z0-9]+|\S")


class Tokens:
    """A tokenizer that caches each word's ids. It holds them as bytes, which are quick to join."""

    def __init__(self, tokenizer_json: str) -> None:
        self.tokenizer_json, tokenizer = tokenizer_json, Tokenizer.from_str(tokenizer_json)
        # From tokenizers 1.0 on, only a compiled tokenizer can encode.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        # Only 0.x has this method, which cuts a plain word in a third of the time of its `encode`.
        self._word_pieces = getattr(tokenizer.model, "tokenize", None)
        self._of_word = WordCache(self._cut).__getitem__
        # Many different words, such as "late" and "Late!", have the same parts.
        self._of_prepared = WordCache(self._look_up).__getitem__

    @classmethod
    def of(cls, pieces: Iterable[str], keeps_accents: bool = False) -> "Tokens":
        """The shipped model's kind of tokenizer, a lower-casing WordPiece, over other pieces."""
        # We edit its file because tokenizers 1.x cannot write a form that 0.x reads too.
        form = msgspec.json.decode((files(__package__) / "default/tokenizer.json").read_bytes())
        form["model"]["vocab"] = {p: n for n, p in enumerate(dict.fromkeys(chain(SPECIAL, pieces)))}
        form["normalizer"]["strip_accents"] = False if keeps_accents else None
        return cls(msgspec.json.encode(form).decode())

    @property
    def keeps_accents(self) -> bool:
        """Whether it tells "schön" from "schon"."""
        return msgspec.json.decode(self.tokenizer_json)["normalizer"]["strip_accents"] is False

    def __len__(self) -> int:
        return int(self._tokenizer.get_vocab_size())

    @functools.cached_property
    def vocabulary(self) -> dict[str, int]:
        return dict(self._tokenizer.get_vocab())

    @functools.cached_property
    def pieces(self) -> list[str]:
        """The vocabulary, by id."""
        return sorted(self.vocabulary, key=self.vocabulary.__getitem__)

    def __call__(self, text: str) -> list[int]:
        """The text's ids, from 1 to 128 of them. A longer text keeps its start and its end."""
        return array("i", self._of_text(text)).tolist()

    def flat(self, texts: Iterable[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The texts' ids, end to end, and how many each has."""
        ids = list(map(self._of_text, texts))
        lengths = np.fromiter(map(len, ids), np.int64, len(ids)) // len(_EMPTY)
        return np.frombuffer(b"".join(ids), np.intc).astype(np.int64), lengths

    def of_word(self, word: str) -> list[int]:
        return array("i", self._of_word(word)).tolist()

    def _of_text(self, text: str) -> bytes:
        ids = b"".join(map(self._of_word, split(excerpt(text))))
        return ids[:_HEAD] + ids[-_TAIL:] if len(ids) > _HEAD + _TAIL else ids or _EMPTY

    def _cut(self, word: str) -> bytes:
        prepared = prepare_word(word)
        if prepared.isascii() and prepared.isprintable() and "@" not in prepared:
            # The tokenizer would split it the same way, and its parts are more often in the cache.
            return b"".join(map(self._of_prepared, _ASCII_PART.findall(prepared.lower())))
        return b"".join(map(self._of_prepared, prepared.split()))

    def _look_up(self, prepared: str) -> bytes:
        if self._word_pieces and prepared.isascii() and prepared.isalnum():
            ids = [piece.id for piece in self._word_pieces(prepared.lower())]
        else:
            ids = self._tokenizer.encode(prepared).ids
        return array("i", ids).tobytes()
