"""Invented posts, in each service's shape."""

DID = "did:plc:ann"


def x_post(id, text, *references, **more):
    post = {
        "id": str(id),
        "text": text,
        "author_id": "101",
        "created_at": "2024-03-01T00:00:00.000Z",
    }
    post |= {"conversation_id": str(id), "lang": "en", "edit_history_tweet_ids": [str(id)]}
    if references:
        post["referenced_tweets"] = [{"type": kind, "id": str(to)} for kind, to in references]
    return post | more


def x_reply(data, *included, **more):
    users = [{"id": "101", "username": "Sample_One"}, {"id": "102", "username": "sample_two"}]
    return {"data": data, "includes": {"users": users, "tweets": list(included)}, **more}


def x_deletion(id):
    return {"data": {"delete": {"tweet": {"id": str(id)}, "event_at": "2024-03-02T00:00:00.000Z"}}}


def uri(key, collection="post"):
    return f"at://{DID}/app.bsky.feed.{collection}/{key}"


def jetstream(key, time_us, operation="create", collection="post", **record):
    commit = {"operation": operation, "collection": f"app.bsky.feed.{collection}", "rkey": key}
    if record:
        commit["record"] = {"createdAt": "2024-03-01T00:00:00.000Z", **record}
    return {"did": DID, "time_us": time_us, "kind": "commit", "commit": commit}
