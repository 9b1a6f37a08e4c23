"""Text to token ids: the prepared words, cut into word pieces."""

import functools
from collections.abc import Iterable
from itertools import chain

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from moodwire.model.text import MENTION, prepare_word
from moodwire.records import excerpt

# The first is padding. A text of nothing but a link is one [EMPTY].
SPECIAL = ("[PAD]", "[UNK]", "[EMPTY]", MENTION)
_EMPTY = SPECIAL.index("[EMPTY]")
_HEAD, _TAIL = 96, 32
_CACHED_WORDS = 200_000


class Tokens:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.of_word = functools.lru_cache(_CACHED_WORDS)(self._cut)
        # Many different words, such as all handles, are the same once prepared.
        self._pieces_of = functools.lru_cache(_CACHED_WORDS)(self._look_up)

    @classmethod
    def of(cls, pieces: Iterable[str]) -> "Tokens":
        """A lower-casing WordPiece tokenizer over the special tokens and `pieces`."""
        vocabulary = {piece: n for n, piece in enumerate(dict.fromkeys(chain(SPECIAL, pieces)))}
        tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.add_tokens([MENTION])
        return cls(tokenizer)

    @property
    def pieces(self) -> list[str]:
        """The vocabulary, by id."""
        vocabulary = self.tokenizer.get_vocab()
        return sorted(vocabulary, key=vocabulary.__getitem__)

    def __call__(self, text: str) -> list[int]:
        """At least one id, and at most 128: a longer text keeps its opening and its close."""
        ids = list(chain.from_iterable(map(self.of_word, excerpt(text).split())))
        if len(ids) > _HEAD + _TAIL:
            del ids[_HEAD:-_TAIL]
        return ids or [_EMPTY]

    def _cut(self, word: str) -> tuple[int, ...]:
        return tuple(chain.from_iterable(map(self._pieces_of, prepare_word(word).split())))

    def _look_up(self, prepared: str) -> list[int]:
        return list(self.tokenizer.encode(prepared).ids)
