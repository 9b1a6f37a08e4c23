"""The comparison of "Multi-thread hierarchical deep model for context-aware sentiment analysis"."""

import functools
import sys
from collections import defaultdict

import numpy as np
import torch
from scipy.stats import ttest_ind
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, precision_recall_fscore_support
from sklearn.svm import LinearSVC

from benchmarks.common import table
from benchmarks.papers.networks import Flat, Hierarchical, predict, train
from benchmarks.papers.splits import merged, split
from moodwire.model.folder import Shape
from moodwire.model.training.vocabulary import starting_point
from moodwire.records import THREADS

SETS = ("airline", "gop_debate", "omd", "hcr", "mastodon")
MOST_TOKENS = 50
# Each model's n-grams and threads, or its network, and the paper's macro F1.
SVMS = {
    "SVM(1)": (1, (), 90.80),
    "SVM(1-3)": (3, (), 91.65),
    "CASVM(reply)": (3, ("conversation",), 91.32),
    "CASVM(hashtag)": (3, ("hashtag",), 76.19),
    "CASVM(author)": (3, ("author",), 83.62),
    "CASVM(all)": (3, THREADS, 91.60),
}
NETWORKS = {
    "LSTM": (lambda shape: Flat(shape, 1), 90.91, 91.44),
    "BiLSTM": (lambda shape: Flat(shape, 2), 90.54, 91.53),
    "HLSTM": (lambda shape: Hierarchical(shape, ["conversation"], False), 91.19, 91.19),
    "CA-LSTM": (lambda shape: Hierarchical(shape, ["conversation"], True), 91.61, 92.71),
    "MHLSTM": (lambda shape: Hierarchical(shape, THREADS, True), 93.13, 94.78),
}


def macro_f1(truth, answers):
    return 100 * f1_score(truth, answers, average="macro")


def tuned_svm(features, parts, score=macro_f1):
    """The test answers of the linear SVM whose C does best on validation."""
    fitted = [LinearSVC(C=c).fit(features[0], parts[0].classes) for c in (0.3, 1, 3)]
    best = max(fitted, key=lambda svm: score(parts[1].classes, svm.predict(features[1])))
    return best.predict(features[2])


def ngram_features(documents, longest):
    def ngrams(tweets):
        spans = range(1, longest + 1)
        return [
            tuple(t[at : at + n]) for t in tweets for n in spans for at in range(len(t) - n + 1)
        ]

    vectorizer = TfidfVectorizer(analyzer=ngrams, min_df=2, sublinear_tf=True)
    return [vectorizer.fit_transform(documents[0]), *map(vectorizer.transform, documents[1:])]


def answers_of_each_model(parts, options, seed):
    torch.manual_seed(seed)
    tokens, glove = starting_point(options.glove, [i.tweet.text for i in parts[0].items], 0)
    ids = functools.cache(lambda text: tokens(text)[:MOST_TOKENS])
    # For each part, tweet and thread: the token ids of its tweets, the target last.
    inputs = [
        [[[*(ids(e.text) for e in w), ids(i.tweet.text)] for w in i.threads] for i in part.items]
        for part in parts
    ]
    for name, (longest, threads, paper) in SVMS.items():
        read = [THREADS.index(thread) for thread in threads]
        documents = [
            [[row[0][-1], *(tweet for n in read for tweet in row[n][:-1])] for row in rows]
            for rows in inputs
        ]
        yield (name, "", paper), tuned_svm(ngram_features(documents, longest), parts)
    means = [np.stack([glove.numpy()[row[0][-1]].mean(0) for row in rows]) for rows in inputs]
    yield ("SVM(GloVe)", "GloVe", 85.33), tuned_svm(means, parts)

    def validate(network):
        return macro_f1(parts[1].classes, predict(network, inputs[1]))

    for name, (build, *papers) in NETWORKS.items():
        for start, paper in zip(("random", "GloVe"), papers, strict=True):
            network = build(Shape(*glove.shape, options.size, options.size))
            network.embed.weight.data[1:] = (
                glove if start == "GloVe" else torch.randn_like(glove) * 0.1
            )[1:]
            train(network, inputs[0], parts[0].classes, validate, seed)
            yield (name, start, paper), predict(network, inputs[2])


def main(options):
    tweets, scores, lengths, right = merged(options.data, SETS), defaultdict(list), [], []
    for seed in range(options.seeds):
        parts = split(tweets, seed)
        truth, sets = np.array(parts[2].classes), np.array(parts[2].sets)
        for model, answers in answers_of_each_model(parts, options, seed):
            overall = precision_recall_fscore_support(truth, answers, average="macro")[:3]
            by_set = [macro_f1(truth[sets == name], answers[sets == name]) for name in SETS]
            scores[model].append([*(100 * np.array(overall)), *by_set])
            print(f"seed {seed}, {model[0]} {model[1]}: {overall[2]:.3f}", file=sys.stderr)
        right += list(answers == truth)  # of the last model, the MHLSTM from GloVe
        lengths += [[len(window) for window in item.threads] for item in parts[2].items]

    print(f"{len(tweets):,} tweets\n")
    rows = []
    for (name, start, paper), runs in scores.items():
        precision, recall, f1, *by_set = np.mean(runs, 0).tolist()
        spread = np.std(runs, 0)[2]
        rows.append(
            [name, start, f"{paper:.2f}", f"{f1:.1f} ± {spread:.1f}", precision, recall, *by_set]
        )
    table(["Model", "Embeddings", "Paper's F1", "Our F1", "Precision", "Recall", *SETS], rows)

    lengths, right = np.array(lengths), np.array(right)
    columns = {"all": lengths.sum(1), **dict(zip(THREADS, lengths.T, strict=True))}
    papers = ("8.74 / 8.12", "4.86 / 4.74", "3.58 / 3.20", "0.30 / 0.20")
    rows = []
    for (name, column), paper in zip(columns.items(), papers, strict=True):
        p = ttest_ind(column[right], column[~right], equal_var=False).pvalue
        rows.append(
            [name, paper, f"{column[right].mean():.2f} / {column[~right].mean():.2f}", f"{p:.2f}"]
        )
    table(["Context length", "Paper: right / wrong", "Ours: right / wrong", "p (Welch)"], rows)
