"""A new model's vocabulary, and the embeddings that it starts from."""

import functools
import gzip
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import regex
import torch
from torch import Tensor, nn

from moodwire.errors import MoodwireError
from moodwire.model.network import PAD
from moodwire.model.text import prepare
from moodwire.model.tokens import Tokens
from moodwire.text.wording import EMOJI

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_SPREAD = 0.3  # the standard deviation of the starting embeddings
_OWN_WORDS, _OWN_WORD_USES = 1500, 15
_WHOLE_WORDS, _WORD_PARTS = 46_000, 12_000
_LATIN = regex.compile(r"[\p{Latin}\d]+|[\p{P}\p{Sc}\p{Sm}]")
# What BERT's tokenizer drops (controls and accents), and what it makes a word of its own.
_DROPPED = regex.compile(r"[\p{Cc}\p{Cf}\p{Co}\p{Mn}\ufffd]")
_ALONE = r"\p{P}$+<=>^`|~\p{Unified_Ideograph}"
_WORD = regex.compile(rf"[{_ALONE}]|[^\s{_ALONE}]+")
_FROM_SOURCES, _FROM_TEACHER, _INNER = 320, 128, 384
_OFTEN = 40  # uses, from which a word also gets a vector of its own to add
_SHARED, _OWN = 0.4, 0.08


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
    return Tokens.of([*pieces, *[w for w in own if w.isalpha()][:_OWN_WORDS], *_faces()])


def multilingual_pieces(words: Counter[str], source: str) -> Tokens:
    """The commonest words, and the pieces that a multilingual model cuts the others into."""
    from transformers import AutoTokenizer

    latin = [word for word, _ in words.most_common() if _LATIN.fullmatch(word)]
    whole, rest = latin[:_WHOLE_WORDS], latin[_WHOLE_WORDS:]
    tokenizer = AutoTokenizer.from_pretrained(source)
    parts = Counter(
        part[1:] if part[0] == "▁" else f"##{part}"
        for word in rest
        for part in tokenizer.tokenize(word)
        if _LATIN.fullmatch(part.lstrip("▁"))
    )
    letters = sorted({letter for word in whole for letter in word})
    pieces = [*letters, *(f"##{letter}" for letter in letters), *whole]
    pieces += [part for part, _ in parts.most_common(_WORD_PARTS)]
    return Tokens.of([*pieces, *_faces()], keeps_accents=True)


def _faces() -> list[str]:
    import emoji

    return [face for face in emoji.EMOJI_DATA if EMOJI.fullmatch(face)]


@torch.no_grad()
def encoded_pieces(source: str, pieces: Sequence[str]) -> Tensor:
    """A sentence encoder's vector for each piece, read as a text of its own."""
    from transformers import AutoModel, AutoTokenizer

    encoder = AutoModel.from_pretrained(source).bfloat16().eval()
    texts = [emoji_name(piece.removeprefix("##")) for piece in pieces]
    ids = AutoTokenizer.from_pretrained(source)(texts).input_ids
    lengths = torch.tensor(list(map(len, ids)))
    vectors = torch.zeros(len(ids), encoder.config.hidden_size)
    for length in lengths.unique():  # Texts of one length need no padding.
        for rows in (lengths == length).nonzero()[:, 0].split(512):
            batch = torch.tensor([ids[row] for row in rows])
            vectors[rows] = encoder(batch).last_hidden_state.float().mean(1)
    return nn.functional.normalize(vectors - vectors.mean(0))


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


class Lexicon(nn.Module):
    """Stands in for a student's embeddings: a network over what bigger models know of each piece.

    Most pieces come fewer than twenty times in the corpus, so a free vector for each would learn
    those tweets by heart. `general` has general models' vectors, and `meanings` the teacher's
    for each piece read alone. A piece shares the `uses` and the own vector of the one that it is
    `read_as`.
    """

    def __init__(
        self, general: Tensor, meanings: Tensor, uses: Tensor, read_as: Tensor, size: int
    ) -> None:
        super().__init__()
        parts = evened(general, _FROM_SOURCES), evened(meanings, _FROM_TEACHER)
        self.known = nn.Buffer(torch.cat(parts, 1))
        width = self.known.shape[1]
        self.straight = nn.Linear(width, size)
        self.bent = nn.Sequential(nn.Linear(width, _INNER), nn.GELU(), nn.Linear(_INNER, size))
        often = uses >= _OFTEN
        self.rows = nn.Buffer((often.cumsum(0) * often)[read_as])
        zeros = torch.zeros(int(often.sum()) + 1, size)
        self.own = nn.Embedding.from_pretrained(zeros, freeze=False, padding_idx=0)

    def forward(self, tokens: Tensor) -> Tensor:
        different, places = tokens.unique(return_inverse=True)
        # Few shapes, since oneDNN compiles a kernel for each.
        different = nn.functional.pad(different, (0, -len(different) % 128))
        known, own = self.known[different], self.own(self.rows[different])
        vectors = _SHARED * (self.straight(known) + self.bent(known)) + _OWN * own
        return nn.functional.embedding(places, vectors)

    @property
    @torch.no_grad()
    def weight(self) -> Tensor:
        """The plain table that gives the same vectors."""
        return self.forward(torch.arange(len(self.known)))


def evened(vectors: Tensor, size: int) -> Tensor:
    """The main directions, evened out so that the first few do not drown the others."""
    reduced = principal_components(vectors, size)
    reduced = reduced / reduced.std(0).sqrt()
    return reduced / reduced.std()
