from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from moodwire.records import THREADS, Erasure, InContext, Post, Result
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.cluster.window_agents import SavedWindows
from moodwire.streams.pipeline.windows import ContextBuilder, Windows
from tests.support import at

DAY = 86_400


def contexts(tweets, thread="author", max_keys=1000):
    builder, found = ContextBuilder(max_keys), []
    for tweet in tweets:
        builder.attach([item := InContext(tweet)])
        found.append([entry.id for entry in getattr(item, thread)])
    return found


def by(author, id, seconds=None):
    return Post(id, "text", author, None if seconds is None else at(seconds))


def oracle(arrivals, keys):
    """Each arrival's context, worked out afresh from the whole history."""
    answers = []
    for n, (tweet, key) in enumerate(zip(arrivals, keys, strict=True)):
        admitted = []
        for earlier, its_key in zip(arrivals[: n + 1], keys, strict=False):
            if key is None or its_key != key:
                continue
            ages = [earlier.created_at - other.created_at for other in admitted[-5:]]
            if all(age > timedelta(days=7) for age in ages):
                admitted = []
            seen = admitted[-5:]
            if earlier not in seen:
                admitted.append(earlier)
        before = [] if key is None else seen[: seen.index(tweet)] if tweet in seen else seen
        answers.append([other.id for other in before if other.created_at <= tweet.created_at])
    return answers


@st.composite
def streams(draw):
    """Tweets up to a day late, with pauses of over a week, and repeats of recent ones."""
    arrivals, clock, since_pause = [], 0, []
    for n in range(draw(st.integers(1, 40))):
        if since_pause and draw(st.integers(0, 4)) == 0:
            arrivals.append(draw(st.sampled_from(since_pause)))
            continue
        pause = draw(st.sampled_from([0, 1, 1, 1, 1, 1, 60, 60, 3 * DAY, 7 * DAY, 7 * DAY + 1]))
        clock, since_pause = clock + pause, [] if pause > DAY else since_pause
        tweet = Post(
            str(n),
            draw(st.sampled_from(["plain", "#a #b", "x #A", "#b #a"])),
            draw(st.sampled_from([None, "ann", "ann", "bob"])),
            at(clock - draw(st.sampled_from([0, 0, 0, 2, 100, DAY // 2]))),
            conversation_id=draw(st.sampled_from([None, "0", "0", "7"])),
        )
        arrivals.append(tweet)
        since_pause.append(tweet)
    return arrivals


@given(streams(), st.integers(1, 40))
def test_contexts_match_the_oracle_however_the_stream_is_batched(arrivals, size):
    items, builder = [InContext(tweet) for tweet in arrivals], ContextBuilder(1000)
    for start in range(0, len(items), size):
        builder.attach(items[start : start + size])
    first_tag = {"plain": None, "#a #b": "a", "x #A": "a", "#b #a": "b"}
    keys = {
        "author": [t.author for t in arrivals],
        "hashtag": [first_tag[t.text] for t in arrivals],
        "conversation": [t.conversation_id or t.id for t in arrivals],
    }
    for thread in THREADS:
        found = [[entry.id for entry in getattr(item, thread)] for item in items]
        assert found == oracle(arrivals, keys[thread])


def test_context_is_the_last_five_oldest_first():
    assert contexts([by("ann", str(n), n) for n in range(7)])[-1] == ["1", "2", "3", "4", "5"]


def test_a_late_tweet_does_not_see_its_future():
    assert contexts([by("ann", "a", 1), by("ann", "c", 9), by("ann", "b", 5)])[-1] == ["a"]


def test_a_repeat_sees_neither_itself_nor_what_followed():
    first, second = by("ann", "a", 1), by("ann", "b", 1)
    assert contexts([first, second, first, by("ann", "c", 2)]) == [[], ["a"], [], ["a", "b"]]


def test_tweets_without_a_key_share_no_window():
    for thread in THREADS:
        assert contexts([by(None, "a"), by(None, "b")], thread) == [[], []]


def test_tweets_without_times_keep_their_order():
    assert contexts([by("ann", "b"), by("ann", "a")]) == [[], ["b"]]


def test_a_reply_joins_its_parents_conversation():
    thread = [Post("1", "a"), Post("2", "b", reply_to_id="1"), Post("3", "c", reply_to_id="2")]
    assert contexts(thread, "conversation") == [[], ["1"], ["1", "2"]]


def test_the_least_recently_used_key_goes_at_the_cap():
    authors = ["ann", "bob", "ann", "cat", "ann", "bob"]
    found = contexts([by(author, str(n)) for n, author in enumerate(authors)], max_keys=2)
    assert found[-2:] == [["0", "2"], []]


def test_an_idle_key_is_dropped_and_reported():
    windows = Windows("author", 10)
    windows.attach([InContext(by("ann", "a", 0))])
    assert windows.attach([InContext(by("bob", "b", 9 * DAY))])["ann"] == ()


def test_old_tweets_after_new_ones_still_get_context():
    assert contexts([by("ann", "new", 900 * DAY), by("bob", "a", 0), by("bob", "b", 1)])[-1] == [
        "a"
    ]


def test_an_edit_replaces_its_entry_and_an_erasure_removes_it():
    windows, edit = Windows("author", 10), Post("a", "edited", "ann", edits=1)
    windows.attach(
        [InContext(tweet) for tweet in (by("ann", "a"), by("ann", "b"), edit, by("ann", "a"))]
    )
    windows.attach([later := InContext(by("ann", "c"))])
    assert [entry.text for entry in later.author] == ["edited", "text"]
    assert [entry.id for entry in windows.attach([InContext(Erasure.of_version(edit))])["ann"]] == [
        "b",
        "c",
    ]


def recovered(changelog):
    part = SavedWindows("author", 10)
    for key, value in changelog:
        part.restore(key, value)
    return part


@given(st.integers(0, 30), st.integers(0, 30), st.booleans())
def test_a_replay_from_any_point_leaves_a_recovered_window_as_it_was(start, count, dated):
    tweets = [by("ann", str(n), n if dated else 0) for n in range(30)]
    part = recovered(SavedWindows("author", 10).attach([InContext(tweet) for tweet in tweets]))
    assert part.attach([InContext(tweet) for tweet in tweets[start : start + count]]) == []
    part.attach([later := InContext(by("ann", "later", 99))])
    assert [entry.id for entry in later.author] == ["25", "26", "27", "28", "29"]


def test_an_erased_version_stays_out_and_its_edit_gets_in():
    old, edit = by("ann", "a"), Post("a", "edited", "ann", edits=1)
    part = recovered(
        SavedWindows("author", 10).attach([InContext(old), InContext(Erasure.of_version(old))])
    )
    assert part.attach([InContext(old)]) == []
    assert part.attach([InContext(edit)])[0][0] == b"ann"


def test_ever_new_tweets_and_authors_leave_a_table_of_one_size():
    part, table, sizes = SavedWindows("author", 10), {}, []
    for start in range(100_000, 190_000, 1000):
        batch = [InContext(by(str(n // 100), str(n))) for n in range(start, start + 1000)]
        table = {key: value for key, value in (table | dict(part.attach(batch))).items() if value}
        sizes.append((sum(map(len, table.values())), len(part._evicted.versions)))
    assert sizes[40] == sizes[-1]


def inherited(*thread):
    """The brands of a thread's last tweet. Each is an id, its parent's, and a text."""
    brands = Brands({"Acme": "", "Zenith": ""})
    items = [InContext(Post(id, text, reply_to_id=to)) for id, to, text in thread]
    ContextBuilder(1000, brands.named_in_context).attach(items)
    brands.tag(result := Result.unscored(items[-1]), items[-1])
    return result.brands


def replies(parent, count=40, text="same here"):
    return [(f"{parent}-{n}", parent, text) for n in range(count)]


def test_a_reply_inherits_from_the_opening_and_its_own_line_however_far_back():
    asked, complaint = ("q", None, "Any kettle tips?"), ("c", "q", "Not Acme, mine broke")
    dialogue = [(f"d{n + 1}", f"d{n}" if n else "c", "and then?") for n in range(20)]
    assert inherited(("q", None, "Acme broke"), *replies("q")) == ["Acme"]
    assert inherited(asked, complaint, *replies("c")) == ["Acme"]
    assert inherited(asked, complaint, *dialogue) == ["Acme"]
    crowd = replies("q", text="Zenith!") + replies("q-0", 5)
    assert "Acme" in inherited(asked, complaint, *crowd, ("late", "c", "mine too"))


def test_one_remark_does_not_claim_the_rest_of_a_busy_thread():
    assert inherited(("q", None, "Good morning"), ("c", "q", "I use Acme"), *replies("q")) == []


def test_an_erasure_reaches_an_anchor():
    windows = Windows("conversation", 10)
    thread = [Post("q", "Acme"), *(Post(str(n), "x", reply_to_id="q") for n in range(9))]
    windows.attach([InContext(tweet) for tweet in thread])
    assert [entry.id for entry in windows.get("q")] == ["q", "4", "5", "6", "7", "8"]
    windows.attach([InContext(Erasure.of(thread[0]))])
    assert [entry.id for entry in windows.get("q")] == ["4", "5", "6", "7", "8"]
