-- The tables of a new database. mentions.sql adds what the page reads.

CREATE TABLE tweets (
    arrival INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    time_s REAL NOT NULL,
    received_s REAL NOT NULL,
    edit_id TEXT,
    repost_of TEXT,
    author_id TEXT, -- as `account_name` gives it
    is_result INTEGER NOT NULL, -- 0 for a parent that is only context
    spellings TEXT NOT NULL, -- its tags, emoji and accented words, for searches
    record TEXT NOT NULL, -- the result or the parent, as JSON
    alias TEXT, -- a second derived id, for a row that had none of its own
    reply_to_id TEXT
);
CREATE INDEX tweets_by_edit ON tweets (edit_id) WHERE edit_id IS NOT NULL;
CREATE INDEX tweets_by_original ON tweets (repost_of) WHERE repost_of IS NOT NULL;
CREATE INDEX tweets_by_account ON tweets (author_id) WHERE author_id IS NOT NULL;
CREATE INDEX checked ON tweets (arrival) WHERE instr(record, '"checks":[{');
CREATE INDEX tweets_by_alias ON tweets (alias) WHERE alias IS NOT NULL;
CREATE INDEX tweets_by_parent ON tweets (reply_to_id) WHERE reply_to_id IS NOT NULL;
CREATE INDEX tweets_by_spellings ON tweets (spellings) WHERE spellings != '';
CREATE INDEX parents_by_time ON tweets (time_s) WHERE NOT is_result;

CREATE TABLE deletions (
    kind TEXT, -- 'post' or 'account'; or 'pruned', for an undated tweet that has gone
    id TEXT,
    time_s REAL NOT NULL,
    unmatched_since_s REAL, -- when it came, for as long as it has reached no tweet
    PRIMARY KEY (kind, id)
) WITHOUT ROWID;
CREATE INDEX unmatched ON deletions (unmatched_since_s) WHERE unmatched_since_s NOT NULL;

CREATE TABLE catalogue (
    version INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL -- the change, as JSON
);
CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE shifts (
    id TEXT PRIMARY KEY,
    brand TEXT NOT NULL,
    start_s REAL NOT NULL,
    end_s REAL,
    record TEXT NOT NULL
);

CREATE VIEW wordings AS
SELECT arrival, json_extract(record, '$.text') AS text, json_extract(record, '$.author') AS author,
    json_extract(record, '$.conversation_id') AS conversation
FROM tweets;
CREATE VIRTUAL TABLE search USING fts5 (
    text, author, conversation, content = wordings, content_rowid = arrival, columnsize = 0
);

-- The detectors' tallies, by brand and by hours since 1970.
CREATE TABLE hours (key TEXT, hour INTEGER, value BLOB NOT NULL, PRIMARY KEY (key, hour));

-- The key-value port's values.
CREATE TABLE shared (key TEXT PRIMARY KEY, value BLOB NOT NULL, expires_s REAL);
