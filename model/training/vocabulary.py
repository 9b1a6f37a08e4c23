"""A new model's vocabulary, and the embeddings that it starts from."""

import functools
import gzip
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import regex
import torch
from torch import Tensor

from moodwire.errors import MoodwireError
from moodwire.model.network import PAD
from moodwire.model.text import prepare
from moodwire.model.tokens import Tokens
from moodwire.text.wording import EMOJI

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_SPREAD = 0.3  # the standard deviation of the starting embeddings
_OWN_WORDS, _OWN_WORD_USES = 1500, 15
# What BERT's tokenizer drops (controls and accents), and what it makes a word of its own.
_DROPPED = regex.compile(r"[\p{Cc}\p{Cf}\p{Co}\p{Mn}\ufffd]")
_ALONE = r"\p{P}$+<=>^`|~\p{Unified_Ideograph}"
_WORD = regex.compile(rf"[{_ALONE}]|[^\s{_ALONE}]+")


def starting_point(embeddings: str, texts: Iterable[str], size: int) -> tuple[Tokens, Tensor]:
    """Tokens and their first embeddings: "minilm", "random", or a GloVe file of any size."""
    words = count_words(texts)
    if embeddings == "minilm":
        tokens = english_pieces(words)
        return tokens, principal_components(piece_vectors(MINILM, tokens.pieces), size)
    known = {} if embeddings == "random" else _read_glove(Path(embeddings), words)
    tokens = Tokens.of(word for word, uses in words.most_common() if uses > 1 or word in known)
    size = len(next(iter(known.values()))) if known else size
    spread = float(torch.stack(list(known.values())).std()) if len(known) > 1 else _SPREAD
    vectors = torch.stack([known.get(word, torch.randn(size) * spread) for word in tokens.pieces])
    vectors[PAD] = 0
    return tokens, vectors


def count_words(texts: Iterable[str], keeps_accents: bool = False) -> Counter[str]:
    """The words as the tokenizer will cut them, before it looks for word pieces.

    The library cannot be asked: from 1.0 on, it gives nothing but finished pieces.

    >>> list(count_words(["Café's OPEN, 你好"]))
    ['cafe', "'", 's', 'open', ',', '你', '好']
    """
    form: Literal["NFC", "NFD"] = "NFC" if keeps_accents else "NFD"
    bare = (_DROPPED.sub("", unicodedata.normalize(form, prepare(text))) for text in texts)
    # The tokenizer lowers letter by letter, so it makes no final sigma.
    return Counter(word for text in bare for word in _WORD.findall(text.replace("Σ", "σ").lower()))


def english_pieces(words: Counter[str]) -> Tokens:
    """BERT's English word pieces, with what they lack: emoji, and frequent words such as "lmao"."""
    ids: dict[str, int] = _download(MINILM)[0].get_vocab()
    english = [p for p in sorted(ids, key=ids.__getitem__) if p.isascii() or p in words]
    pieces = [p for p in english if len(p) == 1 or not (p[0] == "[" or EMOJI.search(p))]
    own = [w for w, uses in words.most_common() if uses >= _OWN_WORD_USES and w not in ids]
    return Tokens.of([*pieces, *[w for w in own if w.isalpha()][:_OWN_WORDS], *faces()])


def faces() -> list[str]:
    import emoji

    return [face for face in emoji.EMOJI_DATA if EMOJI.fullmatch(face)]


def piece_vectors(source: str, pieces: Iterable[str]) -> Tensor:
    """A model's embeddings. A piece that it lacks is the mean of those that spell or name it."""
    tokenizer, table = _download(source)
    ids = tokenizer.get_vocab()

    def spelling(piece: str) -> list[int]:
        if piece in ids and not EMOJI.match(piece):
            return [ids[piece]]
        return list(tokenizer.encode(emoji_name(piece), add_special_tokens=False))

    return torch.stack([table[spelling(piece)].mean(0) for piece in pieces])


@functools.cache
def _download(source: str) -> tuple[Any, Tensor]:
    from transformers import AutoModel, AutoTokenizer

    try:
        embeddings = AutoModel.from_pretrained(source).get_input_embeddings()
        return AutoTokenizer.from_pretrained(source), embeddings.weight.detach()
    except OSError as error:
        raise MoodwireError(
            f"cannot download {source}; go online, or give train --embeddings random"
        ) from error


def emoji_name(text: str) -> str:
    import emoji

    return emoji.demojize(text, delimiters=("", "")).replace("_", " ")


def principal_components(vectors: Tensor, size: int) -> Tensor:
    centred = vectors.float() - vectors.float().mean(0)
    reduced = centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)[:, :size]
    return reduced * _SPREAD / reduced.std()  # type: ignore[no-any-return]


def _read_glove(path: Path, wanted: Mapping[str, int]) -> dict[str, Tensor]:
    """The vectors of the wanted words. word2vec's text form, with its line of counts, reads too."""
    vectors: dict[str, Tensor] = {}
    size = 0
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        for number, line in enumerate(lines, 1):
            text = line.decode("utf-8-sig", errors="replace")
            parts = text.rstrip().replace("\t", " ").split(" ")
            if (len(parts) <= 2 and not size) or parts == [""]:
                continue
            size = size or len(parts) - 1
            word = " ".join(parts[:-size])  # in the largest files, a few words hold blanks
            if len(parts) <= size or word.lower() in wanted:
                try:
                    vector = torch.tensor([float(part) for part in parts[-size:]])
                except ValueError:
                    word = ""
                if not word:
                    raise MoodwireError(f"{path}:{number}: not a word followed by {size} numbers")
                if word.islower() or word.lower() not in vectors:
                    vectors[word.lower()] = vector
    if not vectors:
        raise MoodwireError(f"{path} has no vector for any word of the tweets; is it a GloVe file?")
    return vectors
