import numpy as np
import pytest
import torch

from moodwire.model.network import answers
from moodwire.model.training.fitting import TokenisedTexts
from moodwire.records import InContext, Post
from tests.model.conftest import plain_scores, random_model
from tests.support import entries

ITEM = InContext(
    Post("1", "w1 w2 w3"),
    author=entries("w4", "w5 w6", "w7 w8 w9 w1", "w2", "w3 w3"),
    conversation=entries("w9 w10"),
)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def level(encoder, inputs):
    """Equations 3 to 6. torch adds a bias to the candidate, which equation 3 lacks."""
    p = {name: weight.double().numpy() for name, weight in encoder.state_dict().items()}
    w_i, w_f, w_n, w_o = np.split(p["lstm.weight_ih_l0"], 4)
    u_i, u_f, u_n, u_o = np.split(p["lstm.weight_hh_l0"], 4)
    b_i, b_f, b_n, b_o = np.split(p["lstm.bias_ih_l0"] + p["lstm.bias_hh_l0"], 4)
    h = c = np.zeros(len(b_i))
    states = []
    for x in inputs:
        f = sigmoid(w_f @ x + u_f @ h + b_f)
        i = sigmoid(w_i @ x + u_i @ h + b_i)
        candidate = np.tanh(w_n @ x + u_n @ h + b_n)
        c = f * c + i * candidate
        o = sigmoid(w_o @ x + u_o @ h + b_o)
        h = o * np.tanh(c)
        states.append(h)
    a_w, w_w = p["attention.query.weight"][0], p["attention.project.weight"]
    scores = [a_w @ np.tanh(w_w @ h + p["attention.project.bias"]) for h in states]
    return sum(a * h for a, h in zip(softmax(np.array(scores)), states, strict=True))


@pytest.mark.parametrize("word_encoders", [1, 3])
def test_the_network_computes_the_papers_equations(word_encoders):
    model = random_model(word_encoders)
    network = model.network.requires_grad_(False)
    threads = []
    for n, window in enumerate(ITEM.threads):
        texts = [*(entry.text for entry in window), ITEM.tweet.text]
        words = network.words[n if word_encoders == 3 else 0]
        tweets = [level(words, network.embed.weight[model.tokens(t)].numpy()) for t in texts]
        threads.append(level(network.threads[n], tweets))
    w, b = network.classify.weight.numpy(), network.classify.bias.numpy()
    equation_7 = softmax(w @ np.concatenate(threads) + b)
    assert plain_scores(model, ITEM) == pytest.approx(equation_7, abs=1e-5)


def test_the_backward_pass_is_torchs_own_whatever_the_padding():
    words = random_model(format=3).network.words[0].requires_grad_(False)
    steps, real = torch.randn(2, 5, 7), torch.arange(5) < torch.tensor([[3], [5]])
    for found, row, count in zip(words.states(steps, real), steps, real.sum(1), strict=True):
        wanted = words.back(row[:count].flip(0))[0].flip(0)
        assert torch.allclose(found[:count, 6:], wanted, atol=1e-6)


@pytest.mark.parametrize("kind", [(1, 1), (3, 1), (1, 3)])
def test_training_sees_the_same_scores_as_the_plain_pass(kind):
    model = random_model(*kind)
    texts = [*(entry.text for entry in ITEM.author + ITEM.conversation), ITEM.tweet.text]
    threads = torch.tensor([[[0, 1, 2, 3, 4], [-1] * 5, [5, -1, -1, -1, -1]]])
    logits = TokenisedTexts(model, texts).run(torch.tensor([6]), threads, None).logits
    scores = answers(logits).posts[0].tolist()
    assert scores == pytest.approx(plain_scores(model, ITEM), abs=1e-5)
