"""What the student is shown: labelled and judged posts, read as they are in service."""

import random
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from moodwire.model.meaning import NO_NAME, Name, name_at
from moodwire.model.text import OTHER, TARGET, Target, readings
from moodwire.model.tokens import Tokens
from moodwire.model.training.distil import names
from moodwire.model.training.distil.corpus import Answer, Passage
from moodwire.model.training.distil.lexicon import evened
from moodwire.model.training.distil.teacher import Judged
from moodwire.model.training.examples import Examples, padded_window
from moodwire.records import INTENTS, LABELS
from moodwire.text.wording import fingerprint

_HINTS = 64
# A label's share in what is taught. The teacher's judgement has the rest.
_READERS, _WRITERS, _PEOPLES = 0.6, 0.8, 0.35
_IN_THREAD = 0.9  # The teacher reads no threads, so here the rest is spread evenly.
_WITHOUT_THREAD = 0.2  # Read alone, a reply has little claim to the label that its thread gave it.
_SHORT_REPLY_TIMES = 4  # They are few, and have the most to learn from their threads.
_UNWATCHED = 0.3  # how often the other brands stay unmarked, since a user need not watch them
_UNMARKED = 0.4  # how often a post with names comes again with no marker, and with other names
_JOINED = 0.05  # pairs of texts for each reading
_CLEAR, _LONGEST_JOINED = 0.75, 16  # a text to join is so surely labelled, and has so many words
_JOINTS = (" ", " ", ". ", ", but ", " but ", ", and ", " while ", ". Meanwhile ", "... ", " - ")
_LENT = 0.4  # the weight of an everyday word that is put in another brand's place
_LONGEST_ECHO = 3  # words
_FEWEST_USES, _FEWEST_OTHER = 12, 0.01  # a name that readers met so often must be this ambiguous

Floats = NDArray[np.float32]
_NO_LABEL, _NO_INTENT = np.zeros(len(LABELS), np.float32), np.zeros(len(INTENTS), np.float32)


class Lesson(NamedTuple):
    text: str
    belief: Floats = _NO_LABEL
    mood: Floats = _NO_LABEL
    intent: Floats = _NO_INTENT
    hint: int = -1  # a row of the teacher's judgements
    threads: tuple[Sequence[int], Sequence[int]] = (), ()  # the rows of its author's, and of all
    meaning: tuple[float, float] = (0, 0)
    name: Name = NO_NAME
    first: int | None = None  # the row of the post's first reading, if this is another one


def everyday_words(labelled: Sequence[Passage], common: Collection[str]) -> set[str]:
    """The `common` words, corrected by what the readers found a name to mean."""
    uses, other = Counter[str](), Counter[str]()
    for passage in labelled:
        for answer in passage.answers:
            if answer.places and answer.about_brand is not None:
                word = passage.text[slice(*answer.places[0])].lower()
                uses[word] += 1
                other[word] += not answer.about_brand
    known = {word for word, count in uses.items() if count >= _FEWEST_USES}
    ambiguous = {word for word in known if other[word] >= _FEWEST_OTHER * uses[word] + 1}
    return (set(common) - known) | ambiguous


def examples(
    read: Sequence[Passage],
    written: Sequence[Passage],
    transfer: Sequence[Passage],
    judged: Judged,
    tokens: Tokens,
    everyday: Collection[int],
) -> Examples:
    """`judged` is what the teacher said of all those posts, and `everyday` holds word pieces."""
    lessons = Lessons(tokens, everyday, judged)
    replies = [passage for passage in (*read, *written) if passage.above]
    short = [reply for reply in replies if reply.text.count(" ") <= _LONGEST_ECHO]
    for reply in replies + short * _SHORT_REPLY_TIMES:
        lessons.add(reply, _IN_THREAD, in_thread=True)
    # A short reply that was both negative and positive, as "same here", leans to neutral alone.
    seen = {(fingerprint(reply.text), reply.label) for reply in short}
    echoes = {words for words, _ in seen if {(words, "negative"), (words, "positive")} <= seen}
    at = 0
    for passages, share in (read, _READERS), (written, _WRITERS), (transfer, _PEOPLES):
        for passage in passages:
            if passage.above and fingerprint(passage.text) in echoes:
                answers = [Answer(answer.places, "neutral", "other") for answer in passage.answers]
                lessons.add(Passage(passage.text, "neutral", answers), _WITHOUT_THREAD)
            else:
                lessons.add(passage, _WITHOUT_THREAD if passage.above else share, at)
            at += len(passage.answers)
    lessons.add_joined()
    return lessons.examples()


class Lessons:
    """Collects the rows of the student's examples."""

    def __init__(self, tokens: Tokens, everyday: Collection[int], judged: Judged) -> None:
        self._tokens, self._everyday, self._judged = tokens, everyday, judged
        self._rng = random.Random(0)
        self._rows: list[Lesson] = []

    def add(
        self, passage: Passage, share: float, at: int | None = None, in_thread: bool = False
    ) -> None:
        """Add a post. `at` is the row of the teacher's judgement of its first mention, if any."""
        text, rows, hint = passage.text, self._rows, -1 if at is None else at
        belief = _believed(passage.label, share, LABELS, self._judged.posts, at)
        threads = self._threads(passage) if in_thread else ((), ())
        named = [a.places for a in passage.answers if a.places and a.about_brand is not False]
        are_watched = len(named) > 1 and self._rng.random() > _UNWATCHED
        first = None
        for n, answer in enumerate(passage.answers):
            its, row = None if at is None else at + n, Lesson(text)
            if answer.about_brand is not False:
                mood = _believed(answer.label, share, LABELS, self._judged.labels, its)
                intent = _believed(answer.intent, share, INTENTS, self._judged.intents, its)
                row = Lesson(text, belief, mood, intent, hint, threads)
                if are_watched and answer.places:
                    first = len(rows) if first is None else first
                    row = row._replace(first=first)
            if answer.places:
                others = [places for places in named if are_watched and places is not answer.places]
                row = self._with_meaning(row, answer, its)
                row = row._replace(text=readings(text, [answer.places, *others], 1)[0])
            rows.append(row)
        if belief.any() and not in_thread:
            renamed = names.with_other_names(text, named, self._rng)
            if renamed != text and (not named or self._rng.random() < _UNMARKED):
                rows.append(Lesson(renamed, belief, hint=hint))

    def add_joined(self) -> None:
        """Pairs of short texts, whose targets each keep their answers."""
        short: dict[int, list[Lesson]] = {}
        for row in self._rows:
            is_short = row.text.count(" ") < _LONGEST_JOINED and not any(row.threads)
            if is_short and TARGET in row.text and OTHER not in row.text and max(row.mood) > _CLEAR:
                short.setdefault(int(row.mood.argmax()), []).append(row)
        for _ in range(int(len(self._rows) * _JOINED / 2) if short else 0):
            pair = [self._rng.choice(its) for its in self._rng.choices(list(short.values()), k=2)]
            is_watched = self._rng.random() > _UNWATCHED
            first = len(self._rows) if is_watched else None
            other = OTHER if is_watched else names.any_brand(self._rng)
            for text, row in zip(join(pair[0].text, pair[1].text, self._rng), pair, strict=True):
                self._rows.append(
                    Lesson(
                        text.replace(OTHER, other), mood=row.mood, intent=row.intent, first=first
                    )
                )

    def examples(self) -> Examples:
        rows, states = self._rows, self._judged.states
        hints = torch.cat([evened(states, _HINTS), torch.zeros(1, _HINTS)])
        # A brand that is no everyday word lends its gap to one, which then is the brand too.
        words = [row.name.piece for row in rows if row.meaning[1] > row.meaning[0]] or [0]
        pieces = [row.name.piece or self._rng.choice(words) for row in rows]
        windows = [(author, (), conversation) for author, conversation in (r.threads for r in rows)]
        return Examples.alone(
            [row.text for row in rows],
            beliefs=torch.tensor(np.array([row.belief for row in rows])),
            threads=torch.tensor([[padded_window(list(w)) for w in its] for its in windows]),
            firsts=torch.tensor([n if r.first is None else r.first for n, r in enumerate(rows)]),
            hints=hints[[row.hint for row in rows]],
            moods=torch.tensor(np.array([row.mood for row in rows])),
            intents=torch.tensor(np.array([row.intent for row in rows])),
            meanings=torch.tensor([row.meaning for row in rows], dtype=torch.float),
            names=torch.tensor(pieces),
            spellings=torch.tensor([row.name.spelling for row in rows], dtype=torch.float),
        )

    def _threads(self, passage: Passage) -> tuple[list[int], list[int]]:
        """Add the posts above as context, and return the rows of its author's and of them all."""
        start = len(self._rows)
        for post in passage.above:
            named: list[Target] = [answer.places for answer in post.answers if answer.places]
            self._rows.append(Lesson(readings(post.text, named, 1)[0] if named else post.text))
        above = dict(enumerate(passage.above, start))
        own = [n for n, post in above.items() if passage.author and post.author == passage.author]
        return own, list(above)

    def _with_meaning(self, row: Lesson, answer: Answer, at: int | None) -> Lesson:
        name = name_at(row.text, answer.places, self._tokens)
        is_brand: float | None = answer.about_brand
        if is_brand is None and at is not None:
            is_brand = float(self._judged.about_brand[at])
        if name and name.piece in self._everyday and is_brand is not None:
            return row._replace(name=name, meaning=(is_brand, 1 - is_brand))
        if name and answer.about_brand:
            return row._replace(name=name._replace(piece=0), meaning=(_LENT, 0))
        return row


def _believed(
    given: object, share: float, classes: Sequence[object], judged: Tensor, at: int | None
) -> Floats:
    """The probabilities from a label, the teacher's row, or both. With neither, zeros."""
    certain = np.array([name == given for name in classes], np.float32)
    said: Floats = np.full_like(certain, certain.mean()) if at is None else judged.numpy()[at]
    return said if given is None else share * certain + (1 - share) * said


def join(first: str, second: str, rng: random.Random) -> tuple[str, str]:
    """Two readings as one text, read for the first one's target and for the second one's."""
    joint = rng.choice(_JOINTS)
    first = first if joint == " " else first.rstrip(".!, ")
    return (
        first + joint + second.replace(TARGET, OTHER),
        first.replace(TARGET, OTHER) + joint + second,
    )
