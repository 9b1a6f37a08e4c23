"""The student's embeddings while it learns: a small network over what bigger models know of a word.

Most word pieces come fewer than twenty times in the corpus, and a free vector for each would
learn those few tweets by heart. What this network learns of one word also serves its like.
"""

import torch
from torch import Tensor, nn

from moodwire.model.training.vocabulary import MINILM, piece_vectors, principal_components

_SOURCES = MINILM, "sentence-transformers/all-mpnet-base-v2"
_FROM_SOURCES, _FROM_TEACHER, _INNER = 320, 128, 384
_OFTEN = 40  # uses, from which a word also gets a vector of its own to add
_SHARED, _OWN = 0.4, 0.08


class Lexicon(nn.Module):
    """Stands in for an `nn.Embedding`. `meanings` are the teacher's, for each piece alone."""

    def __init__(self, pieces: list[str], meanings: Tensor, uses: Tensor, size: int) -> None:
        super().__init__()
        tables = (piece_vectors(source, pieces) for source in _SOURCES)
        general = torch.cat([nn.functional.normalize(t - t.mean(0)) for t in tables], 1)
        parts = evened(general, _FROM_SOURCES), evened(meanings, _FROM_TEACHER)
        self.known = nn.Buffer(torch.cat(parts, 1))
        width = self.known.shape[1]
        self.straight = nn.Linear(width, size)
        self.bent = nn.Sequential(nn.Linear(width, _INNER), nn.GELU(), nn.Linear(_INNER, size))
        often = uses >= _OFTEN
        self.rows = nn.Buffer(often.cumsum(0) * often)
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
