"""Text to token ids: the prepared words, cut into word pieces."""

import functools
import re
from array import array
from collections.abc import Callable, Iterable
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from moodwire.model.text import MENTION, prepare_word, split
from moodwire.text.wording import excerpt

# The first is padding. A text of nothing but a link is one [EMPTY].
SPECIAL = ("[PAD]", "[UNK]", "[EMPTY]", MENTION)
_EMPTY = array("i", [SPECIAL.index("[EMPTY]")]).tobytes()
_HEAD, _TAIL = 96 * len(_EMPTY), 32 * len(_EMPTY)
_CACHED_WORDS = 85_000  # a dict doubles its table soon after this
_ASCII_PART = re.compile(r"[a-z0-9]+|\S")


class _WordCache(dict[str, bytes]):
    """A function's results, dropped when there are many. A hit costs half of lru_cache's."""

    def __init__(self, function: Callable[[str], bytes]) -> None:
        self._function = function

    def __missing__(self, word: str) -> bytes:
        if len(self) >= _CACHED_WORDS:
            self.clear()
        found = self[word] = self._function(word)
        return found


class Tokens:
    """Inside, ids are bytes, which join many times quicker than lists."""

    def __init__(self, tokenizer_json: str) -> None:
        self.tokenizer_json, tokenizer = tokenizer_json, Tokenizer.from_str(tokenizer_json)
        # From tokenizers 1.0 on, only a compiled tokenizer can encode.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        # Only 0.x has this. For a plain word it takes a third of the time of that version's encode.
        self._word_pieces = getattr(tokenizer.model, "tokenize", None)
        self._of_word = _WordCache(self._cut).__getitem__
        # Many different words, such as "late" and "Late!", have the same parts.
        self._of_prepared = _WordCache(self._look_up).__getitem__

    @classmethod
    def of(cls, pieces: Iterable[str]) -> "Tokens":
        """A lower-casing WordPiece tokenizer over the special tokens and `pieces`."""
        vocabulary = {piece: n for n, piece in enumerate(dict.fromkeys(chain(SPECIAL, pieces)))}
        return cls(_tokenizer_json(vocabulary))

    def __len__(self) -> int:
        return int(self._tokenizer.get_vocab_size())

    @functools.cached_property
    def vocabulary(self) -> dict[str, int]:
        return dict(self._tokenizer.get_vocab())

    @property
    def pieces(self) -> list[str]:
        """The vocabulary, by id."""
        return sorted(self.vocabulary, key=self.vocabulary.__getitem__)

    def __call__(self, text: str) -> list[int]:
        """At least one id, and at most 128: a longer text keeps its opening and its close."""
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
            # The tokenizer would cut it just so, and the parts are far more often known.
            return b"".join(map(self._of_prepared, _ASCII_PART.findall(prepared.lower())))
        return b"".join(map(self._of_prepared, prepared.split()))

    def _look_up(self, prepared: str) -> bytes:
        if self._word_pieces and prepared.isascii() and prepared.isalnum():
            ids = [piece.id for piece in self._word_pieces(prepared.lower())]
        else:
            ids = self._tokenizer.encode(prepared).ids
        return array("i", ids).tobytes()


def _tokenizer_json(vocabulary: dict[str, int]) -> str:
    """Version 1.0 of the file, which tokenizers 0.x and 1.x both read. 1.x cannot write it."""
    mention = {
        "id": vocabulary[MENTION],
        "content": MENTION,
        "single_word": False,
        "lstrip": False,
        "rstrip": False,
        "normalized": True,
        "special": False,
    }
    content = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [mention],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": True,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": None,
        "decoder": None,
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        },
    }
    return msgspec.json.encode(content).decode()
