"""The comparison of "An LSTM model for Twitter Sentiment Analysis", with the MHLSTM added."""

import re
import time
from collections import Counter

import numpy as np
import torch
from sklearn.metrics import accuracy_score, recall_score

from benchmarks.common import silently, table
from benchmarks.papers.first import ngram_features, tuned_svm
from benchmarks.papers.networks import Flat, predict, train
from benchmarks.papers.splits import merged, split
from moodwire.model.folder import Shape
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.serving.vader import VaderScorer
from moodwire.model.training import fitting
from moodwire.model.training.examples import Examples
from moodwire.model.training.vocabulary import starting_point
from moodwire.records import LABELS

SETS = ("sts_test", "hcr", "omd", "ss_twitter", "sanders", "semeval2013", "sts_gold")
MHLSTM_PLAN = fitting.Plan(epochs=5, dropout=0.5, balance=0, with_threads=0.5)
_REPLACEMENTS = {
    r"(https?://|www\.)\S+": " URL ",
    r"#(\w+)": r" HASH_\1 ",
    r"@(\w+)": r" HNDL_\1 ",
    r":'\(|:,\(": " EMOT_CRY ",
    r":-?\)|\(-?:": " EMOT_SMILEY ",
    r":-?d\b|\bx-?d\b": " EMOT_LAUGH ",
    r"<3|:\*": " EMOT_LOVE ",
    r";-?[)d]|\(-?;": " EMOT_WINK ",
    r":-?\(|\)-?:": " EMOT_FROWN ",
    r"!+": " PUNC_EXCL ",
    r"\?+": " PUNC_QUES ",
    r"\.\.+|…": " PUNC_ELLP ",
}


def paper_words(text):
    """The paper's section II-B."""
    text = text.lower()
    for pattern, keyword in _REPLACEMENTS.items():
        text = re.sub(pattern, keyword, text)
    return re.findall(r"\w+", text) or ["EMPTY"]


def paper_lstm(parts, options):
    uses = Counter(word for item in parts[0].items for word in paper_words(item.tweet.text))
    ids = {word: n for n, word in enumerate((w for w in uses if uses[w] > 1), 2)}
    tokens, glove = starting_point(options.glove, [word for word in ids if word.islower()], 0)
    network = Flat(Shape(len(ids) + 2, glove.shape[1], 100, 1), directions=1)
    network.embed.weight.data *= 0.1
    for word, row in tokens.vocabulary.items():
        if word in ids:
            network.embed.weight.data[ids[word]] = glove[row]

    def inputs(items):
        return [[[[ids.get(word, 1) for word in paper_words(i.tweet.text)]]] for i in items]

    def validate(network):
        return accuracy_score(parts[1].classes, predict(network, inputs(parts[1].items)))

    train(network, inputs(parts[0].items), parts[0].classes, validate, 0, batch=256, patience=3)
    return lambda items: predict(network, inputs(items))


def answering(scorer):
    def answer(items):
        batches = (scorer.score(items[at : at + 1024]) for at in range(0, len(items), 1024))
        return [LABELS.index(scores.label) for batch in batches for scores in batch]

    return answer


def mhlstm(parts):
    examples = Examples.of(parts[0].items, [LABELS[n] for n in parts[0].classes])
    tokens, embeddings = starting_point("minilm", examples.texts, 200)
    # Larger embeddings move less, which suits so few tweets.
    model = fitting.new_model(tokens, 2.5 * embeddings, size=128)

    def validate(model):
        answers = answering(MHLSTMScorer(model))(parts[1].items)
        return 100 * accuracy_score(parts[1].classes, answers)

    fitting.fit(model, examples, MHLSTM_PLAN, validate, silently)
    return answering(MHLSTMScorer(model))


def main(options):
    torch.manual_seed(0)
    parts = split(merged(options.data, SETS), seed=0)
    truth = parts[2].classes

    def accuracies(answers):
        negative, neutral, positive = recall_score(truth, answers, average=None)
        return [f"{a:.3f}" for a in (accuracy_score(truth, answers), positive, negative, neutral)]

    words = [[[paper_words(item.tweet.text)] for item in part.items] for part in parts]
    rows = [
        ["LSTM, in the paper", "0.68", "0.77", "0.68", "0.61", "3.3"],
        ["VADER, in the paper", "0.51", "0.66", "0.44", "0.43", "1"],
        ["SVM(1-2)", *accuracies(tuned_svm(ngram_features(words, 2), parts, accuracy_score)), ""],
    ]
    models = {"VADER": answering(VaderScorer()), "LSTM": paper_lstm(parts, options)}
    seconds = {}
    for name, answer in (models | {"MHLSTM": mhlstm(parts)}).items():
        start = time.process_time()
        answers = np.array(answer(parts[2].items))
        seconds[name] = time.process_time() - start
        rows.append([name, *accuracies(answers), seconds[name] / seconds["VADER"]])
    heading = [f"{len(truth):,} test tweets", "Accuracy", "Positive", "Negative", "Neutral"]
    table([*heading, "CPU time, VADER = 1"], rows)
