"""How much of what care teams answered the inbox holds, and what it puts first in open talk.

With --items FILE, it also writes each of three brands' first 50 items there, for a reader to judge.
"""

import gzip
import json
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from benchmarks.common import arguments, quiet_reader, table
from moodwire import wiring
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.ports import Selection
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of
from moodwire.text.handles import owners_of
from moodwire.text.words import handles_in

# The present order was chosen on other brands, but the one before it also on Bank of America.
OPEN_TALK = {
    "Bank of America": "corporate_mentions",
    "Verizon": "internet_providers",
    "Standard Bank": "banks_za",
}
FIRST = 50


@contextmanager
def stored(posts, brands, labelling):
    batches = batches_of(posts, 1024, ContextBuilder(100_000, brands.named_in_context))
    with tempfile.TemporaryDirectory() as folder, SqliteStore(Path(folder)) as store:
        for items, results in labelling.each(batches, brands):
            store.write(items, results)
        yield SqliteQueries(Path(folder))


def posts_in(path):
    return list(
        {r.event.id: r.event for r in quiet_reader().in_order([str(path)]).tweets()}.values()
    )


def companies(answered):
    """Each company is a brand with its support's account, whose handle gives it its name.

    The set has numbers in place of the customers' handles, and of most companies' main handles. So
    a number also belongs to the company that answered the most posts with it.
    """
    seen = Counter(
        (handle, company)
        for post, company in answered.values()
        for handle in handles_in(post.text)
        if handle.isdigit()
    )
    accounts = {company: {company: True} for _, company in answered.values()}
    for handle, company in dict(pair for pair, _ in reversed(seen.most_common())).items():
        accounts[company][handle] = True
    named = {name_of(company): its for company, its in accounts.items()}
    return Brands(dict.fromkeys(named, ""), accounts=named)


def name_of(handle):
    """Without its service words, unless that leaves too little of a name."""
    return min((stem for stem in owners_of(handle) if len(stem) > 3), key=len, default=handle)


def recall(data, labelling):
    posts = posts_in(data / "unlabelled" / "customer_support.jsonl.gz")
    customers = {post.id: post for post in posts if post.author.isdigit()}
    answered = {
        opening.id: (opening, reply.author)
        for reply in posts
        if reply.id not in customers and (opening := customers.get(reply.reply_to_id))
        if not opening.reply_to_id
    }
    brands = companies(answered)
    with stored(customers.values(), brands, labelling) as queries:
        inboxes = {n: queries.inbox(Selection(brand=n), [], len(posts)) for n in brands.queries}
        results = {result.id: result for result in queries.named(list(answered))}
    held = {(item.result.id, name) for name, inbox in inboxes.items() for item in inbox.items}
    mentions = {
        id: results[id].mention_of(name_of(company)) for id, (_, company) in answered.items()
    }
    groups = {
        "all": list(answered),
        "that mention the company": [id for id, mention in mentions.items() if mention],
    }
    rows = [
        [name, len(ids), 100 * sum((id, name_of(answered[id][1])) in held for id in ids) / len(ids)]
        for name, ids in groups.items()
    ]
    table(["Opening posts that a company answered", "Posts", "In its inbox, %"], rows)


def first_items(data, labelling):
    for brand, name in OPEN_TALK.items():
        path = data / "brands" / f"{name}.jsonl.gz"
        with gzip.open(path) as lines:
            ids = {row["id"] for row in map(json.loads, lines) if brand.lower() in row["topic"]}
        posts = [post for post in posts_in(path) if post.id in ids]
        with stored(posts, Brands({brand: ""}), labelling) as queries:
            for item in queries.inbox(Selection(brand=brand), [], FIRST).items:
                yield {"brand": brand, "set": name, "id": item.result.id, "text": item.result.text}


def main():
    options, labelling = arguments(__doc__, items=""), wiring.open_labelling("default", {}, "auto")
    recall(options.data, labelling)
    if options.items:
        lines = (
            json.dumps(item, ensure_ascii=False) for item in first_items(options.data, labelling)
        )
        Path(options.items).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
