"""The papers' networks, from moodwire's blocks, and one loop that trains them all."""

import copy
import random

import torch
from torch import nn

from moodwire.model.network import MHLSTM, PAD, Encoder
from moodwire.model.training.fitting import by_length
from moodwire.records import LABELS, THREADS

DROPOUT = 0.5


class LastState(nn.Module):
    """In attention's place: the state after the last real step."""

    def forward(self, states, real):
        return states[torch.arange(len(states)), real.sum(1) - 1]


def level(inputs, shape, attention):
    encoder = Encoder(inputs, shape, DROPOUT)
    if not attention:
        encoder.attention = LastState()
    return encoder


def padded(rows):
    return nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, PAD)


class Flat(nn.Module):
    """The LSTM or the BiLSTM, on the target alone."""

    def __init__(self, shape, directions):
        super().__init__()
        self.embed = nn.Embedding(shape.vocabulary, shape.embedding, PAD)
        self.words = nn.ModuleList(level(shape.embedding, shape, False) for _ in range(directions))
        self.classify = nn.Linear(directions * shape.hidden, len(LABELS))

    def forward(self, batch):
        digests = []
        for encoder, step in zip(self.words, (1, -1), strict=False):
            tokens = padded([threads[0][-1][::step] for threads in batch])
            digests.append(encoder(self.embed(tokens), tokens != PAD))
        return self.classify(torch.cat(digests, 1))


class Hierarchical(MHLSTM):
    """With the conversation alone, HLSTM or, given attention, CA-LSTM. With all threads, MHLSTM."""

    def __init__(self, shape, threads, attention):
        super().__init__(shape)
        self.read = [THREADS.index(thread) for thread in threads]
        self.words = nn.ModuleList(level(shape.embedding, shape, attention) for _ in threads)
        self.threads = nn.ModuleList(level(shape.hidden, shape, attention) for _ in threads)
        self.classify = nn.Linear(len(threads) * shape.hidden, len(LABELS))

    def forward(self, batch):
        digests = []
        for n, words, thread in zip(self.read, self.words, self.threads, strict=True):
            tokens = padded([tweet for threads in batch for tweet in threads[n]])
            lengths = torch.tensor([len(threads[n]) for threads in batch])
            real = torch.arange(lengths.max()) < lengths.unsqueeze(1)
            places = (real.flatten().cumsum(0) - 1).view_as(real)
            digests.append(thread(words(self.embed(tokens), tokens != PAD)[places], real))
        return self.classify(torch.cat(digests, 1))


@torch.no_grad()
def predict(network, inputs):
    network.eval()
    starts = range(0, len(inputs), 256)
    return torch.cat([network(inputs[at : at + 256]) for at in starts]).argmax(1).numpy()


def train(network, inputs, classes, validate, seed, batch=64, rate=3e-3, patience=1):
    """Adam, until `validate` has not improved for `patience` epochs. The best epoch is kept."""
    rng, classes = random.Random(seed), torch.tensor(classes)
    optimizer = torch.optim.Adam(network.parameters(), rate, fused=True)
    best, waited = (-1, None), 0
    while waited < patience:
        network.train()
        for rows in by_length([len(threads[0][-1]) for threads in inputs], batch, rng):
            loss = nn.functional.cross_entropy(network([inputs[n] for n in rows]), classes[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        score, waited = validate(network), waited + 1
        if score > best[0]:
            best, waited = (score, copy.deepcopy(network.state_dict())), 0
    network.load_state_dict(best[1])
