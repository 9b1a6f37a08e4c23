"""A student's word pieces, and the embeddings that it takes from bigger models."""

from collections import Counter
from collections.abc import Sequence

import regex
import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from moodwire.model.tokens import Tokens
from moodwire.model.training.vocabulary import emoji_name, faces, principal_components

MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_WHOLE_WORDS, _WORD_PARTS = 46_000, 12_000
_LATIN = regex.compile(r"[\p{Latin}\d]+|[\p{P}\p{Sc}\p{Sm}]")
_FROM_SOURCES, _FROM_TEACHER, _INNER = 320, 128, 384
_OFTEN = 40  # uses, from which a word also gets a vector of its own to add
_SHARED, _OWN = 0.4, 0.08


def multilingual_pieces(words: Counter[str]) -> Tokens:
    """The commonest words, and the pieces that a multilingual model cuts the others into."""
    latin = [word for word, _ in words.most_common() if _LATIN.fullmatch(word)]
    whole, rest = latin[:_WHOLE_WORDS], latin[_WHOLE_WORDS:]
    tokenizer = AutoTokenizer.from_pretrained(MULTILINGUAL_MINILM)
    parts = Counter(
        part[1:] if part[0] == "▁" else f"##{part}"
        for word in rest
        for part in tokenizer.tokenize(word)
        if _LATIN.fullmatch(part.lstrip("▁"))
    )
    letters = sorted({letter for word in whole for letter in word})
    pieces = [*letters, *(f"##{letter}" for letter in letters), *whole]
    pieces += [part for part, _ in parts.most_common(_WORD_PARTS)]
    return Tokens.of([*pieces, *faces()], keeps_accents=True)


@torch.no_grad()
def encoded_pieces(pieces: Sequence[str]) -> Tensor:
    """A sentence encoder's vector for each piece, read as a text of its own."""
    encoder = AutoModel.from_pretrained(MULTILINGUAL_MINILM).bfloat16().eval()
    texts = [emoji_name(piece.removeprefix("##")) for piece in pieces]
    ids = AutoTokenizer.from_pretrained(MULTILINGUAL_MINILM)(texts).input_ids
    lengths = torch.tensor(list(map(len, ids)))
    vectors = torch.zeros(len(ids), encoder.config.hidden_size)
    for length in lengths.unique():  # Texts of one length need no padding.
        for rows in (lengths == length).nonzero()[:, 0].split(512):
            batch = torch.tensor([ids[row] for row in rows])
            vectors[rows] = encoder(batch).last_hidden_state.float().mean(1)
    return nn.functional.normalize(vectors - vectors.mean(0))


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
