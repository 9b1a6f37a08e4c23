"""A generated stream about invented brands. No real tweet is in it.

It opens with six hours of history, in which Brewbird had a good hour. As the history ends,
Kettleworks' kettles begin to leak.
"""

import itertools
import random
import time
import tomllib
from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files

from moodwire.clock import CLOCK
from moodwire.periods import HOUR_S
from moodwire.ports import Emit, Service
from moodwire.records import LABELS, Post

WORDS = tomllib.loads(files(__package__).joinpath("demo.toml").read_text("utf-8"))
BRANDS: dict[str, str] = dict.fromkeys(("Kettleworks", "Zephyrail", "Brewbird"), "")
_STORED_AS = "moodwire-demo"  # no file or export would give its posts this `source`
HISTORY_S = 6 * HOUR_S
_PER_S = 0.4  # each brand's usual tweets a second
USUAL_MOOD = (0.17, 0.45, 0.38)
# Each episode has a brand, its lines in demo.toml, its start and end in seconds from the launch,
# and its tweets a second.
_EPISODES = [
    ("Brewbird", "launch", -9000, -6600, 0.35),
    ("Kettleworks", "leak", -110, 1200, 0.7),
]
_CYCLE_S = 4 * HOUR_S  # after which the episodes come again


def generate(launch_s: float) -> Iterator[Post]:
    """Yields tweets without end, starting HISTORY_S before `launch_s`."""
    rng = random.Random(0)
    recent: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=8))
    for second in itertools.count(-HISTORY_S):
        drawn: list[tuple[str, str]] = [
            (b, rng.choices(LABELS, USUAL_MOOD)[0]) for b in BRANDS if rng.random() < _PER_S
        ]
        drawn += [
            (brand, lines)
            for brand, lines, start, end, per_s in _EPISODES
            if second >= start
            and (second - start) % _CYCLE_S < end - start
            and rng.random() < per_s
        ]
        for n, (brand, lines) in enumerate(drawn):
            time_s = int(launch_s) + second + n / 10
            tweet = Post(
                str(round(time_s * 1000)),
                text_of(rng, brand, ("opening", lines, "setting", f"tag {lines}")),
                f"demo_user_{rng.randrange(20_000)}",
                datetime.fromtimestamp(time_s, UTC),
                lang="en",
                source=_STORED_AS,
            )
            if recent[lines + brand] and rng.random() < 0.08:
                tweet.text, tweet.reply_to_id = (
                    rng.choice(WORDS["echo"]),
                    rng.choice(recent[lines + brand]),
                )
            recent[lines + brand].append(tweet.id)
            yield tweet


def text_of(rng: random.Random, brand: str, parts: tuple[str, ...]) -> str:
    """Joins one phrase from each of the lists that `parts` names in demo.toml."""
    text = " ".join(filter(None, (rng.choice(WORDS[part]) for part in parts if part in WORDS)))
    return text.format(brand=brand, product=WORDS["products"][brand])


def play(emit: Emit, seconds: float | None = None) -> None:
    """Emit the history at once, and then each tweet at its time, for `seconds` or for ever."""
    launch_s = CLOCK.timer_s()
    for tweet in generate(launch_s):
        if seconds is not None and tweet.time_s > launch_s + seconds:
            return
        if (early_s := tweet.time_s - CLOCK.timer_s()) > 0:
            time.sleep(early_s)
        emit(tweet)


SERVICE = Service(
    "demo",
    lambda context, emit: play(emit),
    stored_as=_STORED_AS,
    is_selective=False,
    invented_brands=BRANDS,
)
