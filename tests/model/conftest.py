import pytest
import torch

from moodwire.model.folder import Model, Shape
from moodwire.model.network import MHLSTM, answers
from moodwire.model.serving.loading import choose_engines
from moodwire.model.text import MARKERS
from moodwire.model.tokens import Tokens

WORDS = [f"w{n}" for n in range(20)]
ENGINES = {name: choose_engines(name)[0] for name in ("onnx", "torchscript")}


def random_model(word_encoders=1, format=1):
    """Large weights and different sizes, so that a slip anywhere shows in the scores."""
    torch.manual_seed(0)
    tokens = Tokens.of([*WORDS, *MARKERS, "acme", "orbit"] if format > 1 else WORDS)
    sizes = {1: (), 2: (4,), 3: (4, 3, 2)}[format]
    network = MHLSTM(Shape(len(tokens.pieces), 7, 6, 5, word_encoders, *sizes)).eval()
    if network.meaning:
        network.meaning.everyday[tokens("orbit")] = 1
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.8)
    return Model(network, tokens)


@pytest.fixture
def model():
    return random_model()


def literal_tokens(model, item):
    """(3 threads, 6 tweets, words): the input of the plain forward pass."""
    tokens = torch.zeros(3, 6, 128, dtype=torch.long)
    for n, window in enumerate(item.threads):
        for place, text in enumerate([*(entry.text for entry in window), item.tweet.text]):
            ids = model.tokens(text)
            tokens[n, place, : len(ids)] = torch.tensor(ids)
    return tokens


def plain_scores(model, item):
    with torch.no_grad():
        return answers(model.network(literal_tokens(model, item)[None])).posts[0].tolist()
