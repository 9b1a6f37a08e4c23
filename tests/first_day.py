"""A first run with Bluesky and its history, Mastodon and two feeds, through their faults."""

import random
import time
from contextlib import ExitStack, closing

from tests.bluesky_server import Bluesky
from tests.feed_server import FeedSite, item, rss
from tests.mastodon_server import MastodonServer, toot
from tests.support import eventually

HOUR, DAY = 3600, 86_400
_MOODS = "I love my great", "Here is the", "I just saw the", "I hate this awful"


class Networks(ExitStack):
    """A week of talk about Acme. `texts` has every post that must be stored, once."""

    def __init__(self, posts=300):
        super().__init__()
        self.bluesky = bluesky = self.enter_context(closing(Bluesky()))
        self.mastodon = self.enter_context(MastodonServer())
        self.site = self.enter_context(FeedSite())
        self.texts, self._rng, now_s = [], random.Random(0), time.time()
        for n in range(posts):
            bluesky.followers[f"user{n}"] = 10 * n
            time_s = now_s - 60 - 6.9 * DAY * n / posts
            bluesky.post(f"user{n}", self._text(), time_s, likeCount=n % 9)
        for n in range(10):
            self.mastodon.post(toot(n, self._text("#acme"), now_s - HOUR - n * DAY / 2, f"toot{n}"))
        self._items = [item(n, self._text(), time_s=now_s - HOUR - n * DAY) for n in range(6)]
        self.site.pages = {"/news": rss(*self._items[:3]), "/blog": rss(*self._items[3:])}
        feeds = f"{self.site.url}/news#News", f"{self.site.url}/blog#Blog"
        self.arguments = "bluesky", "mastodon", *feeds, "--brand", "Acme", "--since", "7d"
        self.settings = bluesky.settings | self.mastodon.settings | {"feed_every_s": 1}

    def _text(self, name="Acme"):
        self.texts.append(f"{self._rng.choice(_MOODS)} {name} kettle, number {len(self.texts)}")
        return self.texts[-1]

    def post_live(self):
        self.bluesky.post("ann", self._text())
        self.mastodon.post(toot(len(self.texts), self._text("#acme"), time.time()))

    def through_faults(self, start, stored):
        """Runs the command until all is stored, and returns it. `stored` gives the results."""
        bluesky, limit = self.bluesky, (429, {"retry-after": "1"})
        bluesky.faults |= {"searchPosts": [None, "hang", "expire", 429], "getProfiles": [429]}
        self.mastodon.faults, self.site.faults = [limit], [(429, {"retry_after": "1"})]
        command = start(*self.arguments, **self.settings)
        eventually(lambda: self.mastodon.subscribed and bluesky.counts["searchPosts"] == 2)
        self.post_live()
        eventually(lambda: len(stored(command)) > 100)
        command.kill()

        self.post_live()
        new = item("new", self._text(), time_s=time.time())
        self.site.pages["/news"] = rss(new, self._items[1], self._items[0])
        command = start(*self.arguments, **self.settings)
        eventually(lambda: len(stored(command)) >= len(self.texts))
        assert sorted(result["text"] for result in stored(command)) == sorted(self.texts)
        assert not any(result["author"].startswith("did:") for result in stored(command))
        assert bluesky.counts["refreshSession"] == 1
        assert "s3cr" not in command.said
        return command
