"""A generated stream about invented brands, with an incident in it. No real tweet is in it."""

import itertools
import random
import time
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime

from moodwire.ports import Emit
from moodwire.records import Label, Tweet

PER_SECOND = 8
_PRODUCTS = {"Kettleworks": "kettle", "Zephyrail": "train", "Brewbird": "coffee"}
_TEXTS: dict[Label, list[str]] = {
    "positive": [
        "Loving my {brand} {product} this morning ❤️",
        "@{brand} your staff were so kind today, thank you!",
        "Honestly the best {product} I've had in years #{brand}",
        "{brand} never lets me down 😊",
        "Big thanks to @{brand} for sorting things out so fast",
    ],
    "neutral": [
        "@{brand} are you open on Sunday?",
        "{brand} announces a new {product} for the spring #{brand}",
        "Has anyone here tried the {brand} {product}?",
        "Reading about how {brand} started out #business",
    ],
    "negative": [
        "@{brand} I don’t like the new {product} at all",
        "Three emails to {brand} and still no answer :(",
        "{brand} prices have become ridiculous #{brand}",
    ],
}
_INCIDENT = [
    "My Kettleworks kettle is leaking all over the counter 😡 #KettleLeak",
    "@Kettleworks the lid cracked and it leaks boiling water. Dangerous! #KettleLeak",
    "Second leaking kettle in a month, @Kettleworks. I want a refund",
    "Kettleworks knew about the leak and kept selling them?? Disgraceful #KettleLeak",
]
_REPLIES = ["Same here", "Me too", "This!", "Happened to me as well", "Which one did you get?"]
_OPENINGS = ["", "", "", "Well. ", "So, ", "Update: ", "OK. ", "Today: "]
# In each cycle of tweets, the incident runs over this stretch.
_CYCLE, _INCIDENT_SPAN = 2400, range(200, 600)


def generate(start_s: float, seed: int) -> Iterator[Tweet]:
    """Tweets without end, dated PER_SECOND from `start_s` on."""
    rng = random.Random(seed)
    recent: deque[Tweet] = deque(maxlen=12)
    for n in itertools.count():
        time_s = start_s + n / PER_SECOND
        tweet = Tweet(
            id=str(int(time_s * 1000)),
            text="",
            author=f"demo_user_{int(rng.triangular(0, 400, 0))}",
            created_at=datetime.fromtimestamp(round(time_s, 3), UTC),
            lang="en",
        )
        if recent and rng.random() < 0.15:
            tweet.text, tweet.reply_to_id = rng.choice(_REPLIES), rng.choice(recent).id
        elif n % _CYCLE in _INCIDENT_SPAN and rng.random() < 0.4:
            tweet.text = rng.choice(_OPENINGS) + rng.choice(_INCIDENT)
        else:
            brand, product = rng.choice(list(_PRODUCTS.items()))
            (texts,) = rng.choices(list(_TEXTS.values()), weights=(9, 8, 3))
            text = rng.choice(texts).format(brand=brand, product=product)
            tweet.text = rng.choice(_OPENINGS) + text
        recent.append(tweet)
        yield tweet


def play(emit: Emit, seconds: float | None = None) -> None:
    """Emit each tweet when its time comes, for `seconds` or for ever."""
    start_s = time.time()
    count = None if seconds is None else round(seconds * PER_SECOND)
    for n, tweet in enumerate(itertools.islice(generate(start_s, seed=0), count)):
        time.sleep(max(0.0, start_s + n / PER_SECOND - time.time()))
        emit(tweet)
