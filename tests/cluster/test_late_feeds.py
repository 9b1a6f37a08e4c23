"""Late, batched and wrongly stamped feeds on the cluster. tests/alerts has many more cases.

Each case is a brand of its own, so that they can share the workers.
"""

import json
import time

from tests.alerts.desk import HOUR, Stream
from tests.cluster.harness.fleet import Fleet
from tests.outside import Receiver
from tests.support import eventually

TEXTS = {"negative": "I hate this awful", "neutral": "Here is the", "positive": "I love this great"}
CASES = ["Behind", "Undated", "Ahead", "Imported", "Older", "Export", "Rescored"]


def test_each_crisis_pages_once_however_its_tweets_come(cluster, tmp_path):
    now_s = time.time()

    def tweets(brand, ago_h, *stretches):
        """Stretches of hours and negative shares, which end `ago_h` hours ago."""
        start_s = now_s - HOUR * (ago_h + sum(hours for hours, _ in stretches))
        stream = Stream(CASES.index(brand) * 1000 + round(60 * ago_h), start_s)
        return [
            {
                "id": post.id,
                "text": f"{TEXTS[post.text.split()[0]]} {brand} kettle, item {post.id}",
                "author": post.author,
                "created_at": post.time_s,
                "lang": "en",
            }
            for hours, negative in stretches
            for post in stream.run(hours, negative, per_minute=2)
        ]

    def send(*parts, **more):
        cluster.send(*(json.dumps(tweet).encode() for part in parts for tweet in part), **more)
        eventually(cluster.caught_up)

    calm, crisis, late = (4, 0.2), (3, 0.6), 25 / 60
    cluster.run("setup", "--partitions", 2)
    with (
        Receiver() as hook,
        Fleet(tmp_path, model="vader", webhook_url=hook.url, **cluster.settings) as fleet,
    ):
        cluster.run("brands", "--cluster", *(f"--add={name}" for name in CASES))
        worker = fleet.start()
        send(
            tweets("Behind", 0, (7, 0.2))[::2],
            tweets("Undated", late + 3, calm),
            tweets("Ahead", 3, calm),
            tweets("Imported", 0, crisis),
            tweets("Older", 0, calm),
            tweets("Export", 24, (8, 0.2)),
            tweets("Rescored", 1.5, (5, 0.2)),
        )
        send([{"text": "Undated kettle"}, {"text": "Undated lid"}])
        send([{"text": "Ahead kettle"}], timestamp_ms=int(1000 * (time.time() + 55 * 60)))
        assert hook.bodies == []
        fleet.stop(worker)
        fleet.start(model="default")
        send(tweets("Rescored", 1, (0.5, 0.2)), tweets("Rescored", 0, (1, 0.7)))
        eventually(lambda: hook.bodies)
        fleet.stop(fleet.running[0])
        fleet.start()
        send(
            tweets("Behind", late, crisis),
            tweets("Undated", late, crisis),
            tweets("Ahead", 0, crisis),
            tweets("Imported", 3, calm),
            tweets("Older", 4, calm, crisis, (1, 0.2)),
            tweets("Export", 0, (14, 0.2), crisis, (7, 0.2)),
        )

        def paged():
            pages = [body["shift"] for body in hook.bodies if body["event"] == "detected"]
            return sorted((shift["brand"], shift["kind"]) for shift in pages)

        eventually(lambda: len(paged()) >= len(CASES))
        time.sleep(3)
    assert paged() == [(brand, "negative") for brand in sorted(CASES)]
