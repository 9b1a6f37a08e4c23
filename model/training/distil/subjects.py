"""Makes each language's table of subject vectors and word classes, with which themes are found.

The vectors are fitted so that their sum over a post's words is near to what a sentence encoder
gives for that post, as in Tokenlearn. They do not depend on the sentiment network.
"""

import hashlib
import itertools
import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from scipy import sparse  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression
from tokenizers import Tokenizer

from moodwire.model.text import MENTION, prepare
from moodwire.model.training.distil import transfer
from moodwire.model.training.distil.corpus import LABELS_FOLDER, Corpus, written_in
from moodwire.model.training.distil.lexicon import encoded_pieces
from moodwire.text.languages import ENGLISH
from moodwire.text.subjects import NO_SUBJECT, SIZE, WORD_CLASSES, SubjectTable, Vectors
from moodwire.text.wording import hashed
from moodwire.text.words import unaccented

TEACHER = "Xenova/all-MiniLM-L6-v2"
_MOST_OF_A_SET, _LONGEST = 4500, 48  # posts for the teacher, and words of a post
_WORDS, _BATCH, _STEPS = 26_000, 64, 25
# Another language has less text, and its table is smaller. Brand talk teaches the most there.
_FOREIGN_WORDS, _FOREIGN_BRAND_TALK, _FOREIGN_OF_A_SET, _FOREIGN_ENDINGS = 11_000, 1800, 250, 80
_PRIOR, _PRIOR_LENGTH = 0.3, 1.2  # how firmly a word keeps to the teacher's vector for it alone
_NEIGHBOURS = 60  # The commonest words, which show the class of a word that stands beside them.
_ENDINGS = ("s", "ed", "ing", "ly", "y", "er", "est", "al", "ive", "ble", "ion", "ment", "ty")
# A word that is wrongly taken to stand alone spoils a name, so those classes need more evidence.
_LEAN = {"S": 0.25, "Q": 0.25, "E": 0.3, "V": 0.5, "C": 0.2, "L": 0, "N": 1.5}
_TOKEN = re.compile(r"[^\W\d_]+(?:'[a-z]+)?|[.,!?]")


def subject_table(corpus: Corpus, work: Path, language: str) -> SubjectTable:
    """That for English takes about five minutes on one core, and any other takes under one."""
    if language == ENGLISH:
        sets = transfer.ENGLISH_SETS.items()
        texts = [[_plain(rows[0].text) for rows in corpus.sample(n)[:most]] for n, most in sets]
        return _table(texts, [text for its in texts for text in its[:_MOST_OF_A_SET]], work)
    written = (post.text for post in written_in([language]) if corpus.allows(post.text))
    found = {"brands": sorted(written, key=hashed)}
    for name in transfer.MULTILINGUAL_SETS:
        found[name] = [rows[0].text for rows in corpus.sample(name) if rows[0].lang == language]
    texts, taught = [], []
    for name, its in found.items():
        # An apostrophe parts two words in these languages, as in "l'eau".
        texts.append([_plain(text).replace("'", " ") for text in its])
        taught += texts[-1][: _FOREIGN_BRAND_TALK if "brands" in name else _FOREIGN_OF_A_SET]
    return _table(texts, taught, work, language)


def _table(
    sets: list[list[str]], taught: list[str], work: Path, language: str = ENGLISH
) -> SubjectTable:
    """The words and their classes come from all the sets, and the vectors from the taught posts."""
    is_english, known = language == ENGLISH, _listed(language)
    posts = [_TOKEN.findall(text) for text in itertools.chain(*sets)]
    counts = Counter(word.casefold() for post in posts for word in post if word[0].isalpha())
    commonest = [word for word, _ in counts.most_common() if not word.endswith("'s")]
    words = list(dict.fromkeys([*commonest[: _WORDS if is_english else _FOREIGN_WORDS], *known]))
    alone, targets = (
        _encoded(texts, work) if is_english else encoded_pieces(texts).numpy()
        for texts in (words, taught)
    )
    classes = _classes(words, alone, posts, known, language)
    vectors = _fitted(words, alone, taught, targets)
    vectors[[letter in NO_SUBJECT for letter in classes]] = 0
    return SubjectTable(words, classes, vectors)


def _listed(language: str) -> dict[str, str]:
    """The class of each labelled word, also as people type it without its accents."""
    name = "word_classes" if language == ENGLISH else f"word_classes_{language}"
    listed = tomllib.loads((LABELS_FOLDER / f"{name}.toml").read_text("utf-8"))
    known = {w: WORD_CLASSES[name] for name, its in listed.items() for w in its.casefold().split()}
    return {unaccented(word): known[word] for word in known if not word.isascii()} | known


def _fitted(words: list[str], alone: Vectors, texts: list[str], targets: Vectors) -> Vectors:
    """Ridge regression from each text's words to its target, solved by conjugate gradients."""
    columns = {word: column for column, word in enumerate(words)}
    held = [
        {columns.get(word.removesuffix("'s")) for word in _TOKEN.findall(text.casefold())} - {None}
        for text in texts
    ]
    sizes = np.array(list(map(len, held)))
    weights = np.repeat(sizes.clip(1) ** -0.5, sizes).astype(np.float32)
    layout = weights, list(itertools.chain(*held)), np.cumsum([0, *sizes])
    holds = sparse.csr_array(layout, (len(texts), len(words)))  # (T, W)
    targets = targets - targets.mean(0)
    axes = np.linalg.eigh(targets.T @ targets)[1][:, -SIZE:]
    vectors = _PRIOR_LENGTH * (alone - alone.mean(0)) @ axes  # (W, D)
    residual = holds.T @ (targets @ axes - holds @ vectors)
    diagonal = holds.power(2).sum(0)[:, None] + _PRIOR
    direction, last = np.zeros_like(vectors), np.ones(SIZE, np.float32)
    for _ in range(_STEPS):
        size = (residual**2 / diagonal).sum(0)
        direction, last = residual / diagonal + size / last * direction, size
        change = holds.T @ (holds @ direction) + _PRIOR * direction
        step = size / (direction * change).sum(0)
        vectors, residual = vectors + step * direction, residual - step * change
    return np.asarray(vectors, np.float32)


def _classes(
    words: list[str], alone: Vectors, posts: list[list[str]], known: dict[str, str], language: str
) -> str:
    """Each word's class. That of an unlisted word is told from its meaning, ending and company."""
    rows = {word: row for row, word in enumerate(words)}
    written = [word for post in posts for word in (*post, ".")]
    stream = np.array([rows.get(word.casefold(), -1) for word in written])  # -1 is a break, or rare
    is_inner = np.roll(stream, 1) >= 0
    capitals = np.array([word[0].isupper() for word in written]) & is_inner
    uses, capitalised = (
        np.bincount(stream[chosen & (stream >= 0)], minlength=len(words))
        for chosen in (is_inner, capitals)
    )
    common = Counter(word[-length:] for word in words for length in (1, 2, 3))
    endings = _ENDINGS if language == ENGLISH else [*dict(common.most_common(_FOREIGN_ENDINGS))]
    features = [3 * alone, np.array([list(map(word.endswith, endings)) for word in words])]
    for side in (1, -1):
        beside = np.zeros((len(words) + 1, _NEIGHBOURS + 2))
        np.add.at(beside, (stream, np.roll(stream, side).clip(max=_NEIGHBOURS)), 1)
        features.append(3 * np.sqrt(beside / beside.sum(1, keepdims=True).clip(1))[:-1])
    every, listed = np.hstack(features, dtype=np.float32), [rows[word] for word in known]
    model = LogisticRegression(max_iter=1000, tol=1e-3).fit(every[listed], [*known.values()])
    odds = model.predict_proba(every) * [_LEAN.get(letter, 1) for letter in model.classes_]
    # A word that mostly has a capital is a name, or in German a noun.
    may_have_capital = np.isin(model.classes_, [*"SNM"] if language == "de" else ["M"])
    odds[np.ix_(capitalised > 0.7 * uses + 1, ~may_have_capital)] = 0
    guesses = np.where(odds.any(1), model.classes_[odds.argmax(1)], WORD_CLASSES["name"])
    return "".join(known.get(word, guess) for word, guess in zip(words, guesses, strict=True))


def _plain(text: str) -> str:
    """The text as the teacher reads it: without handles and links, and with its tags opened."""
    words = [word for word in prepare(text).split() if word not in (MENTION, "#", "RT")]
    return " ".join(words[:_LONGEST])


def _encoded(texts: Sequence[str], work: Path) -> Vectors:
    """The teacher's unit vector for each text. The work folder keeps them."""
    kept = work / f"subjects-{hashlib.sha256(str(texts).encode()).hexdigest()[:12]}.npy"
    if not kept.exists():
        tokenizer = Tokenizer.from_file(hf_hub_download(TEACHER, "tokenizer.json"))
        tokenizer.no_padding()
        model = hf_hub_download(TEACHER, "onnx/model_quantized.onnx")
        session = onnxruntime.InferenceSession(model)
        ids = [tokenizer.encode(text).ids for text in texts]
        lengths, vectors = np.array(list(map(len, ids))), np.zeros((len(texts), 384), np.float16)
        for length in set(lengths):  # Texts of one length need no padding.
            same = np.flatnonzero(lengths == length)
            for rows in np.array_split(same, len(same) // _BATCH + 1):
                batch = np.array([ids[row] for row in rows])
                given = {"attention_mask": batch * 0 + 1, "token_type_ids": batch * 0}
                means = session.run(None, {"input_ids": batch, **given})[0].mean(1)
                vectors[rows] = means / np.linalg.norm(means, axis=1, keepdims=True)
        work.mkdir(parents=True, exist_ok=True)
        np.save(kept, vectors)
    return np.asarray(np.load(kept), np.float32)
