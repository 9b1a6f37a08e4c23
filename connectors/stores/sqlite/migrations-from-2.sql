-- The tables from format 2 to format 3. migrations.py then rewrites the records.

DROP TRIGGER tweet_changed;
DROP VIEW mentions_due;
DELETE FROM tweets WHERE NOT is_whole(id, is_result, CAST(record AS BLOB));
ALTER TABLE tweets ADD COLUMN alias TEXT;
CREATE INDEX checked ON tweets (arrival) WHERE instr(record, '"checks":[{');
ALTER TABLE tweets ADD COLUMN reply_to_id TEXT;
CREATE INDEX tweets_by_alias ON tweets (alias) WHERE alias IS NOT NULL;

-- Emoji move out of the text index, into the spellings.
DROP TABLE search;
DROP VIEW wordings;
ALTER TABLE tweets RENAME COLUMN symbols TO spellings;
UPDATE tweets SET spellings = spellings_of(json_extract(record, '$.text')),
    reply_to_id = json_extract(record, '$.reply_to_id');
CREATE INDEX tweets_by_parent ON tweets (reply_to_id) WHERE reply_to_id IS NOT NULL;
CREATE INDEX tweets_by_spellings ON tweets (spellings) WHERE spellings != '';
CREATE VIEW wordings AS
SELECT arrival, json_extract(record, '$.text') AS text, json_extract(record, '$.author') AS author,
    json_extract(record, '$.conversation_id') AS conversation
FROM tweets;
CREATE VIRTUAL TABLE search USING fts5 (
    text, author, conversation, content = wordings, content_rowid = arrival, columnsize = 0
);
INSERT INTO search (search) VALUES ('rebuild');

ALTER TABLE deletions RENAME TO former_deletions;
CREATE TABLE deletions (
    kind TEXT,
    id TEXT,
    time_s REAL NOT NULL,
    unmatched_since_s REAL,
    PRIMARY KEY (kind, id)
) WITHOUT ROWID;
CREATE INDEX unmatched ON deletions (unmatched_since_s) WHERE unmatched_since_s NOT NULL;
-- A deletion reached both a post and an account. Only Bluesky's ids say which they name.
INSERT INTO deletions SELECT 'post', * FROM former_deletions WHERE id NOT GLOB 'did:*';
INSERT INTO deletions SELECT 'account', * FROM former_deletions WHERE id NOT GLOB 'at://*';
DROP TABLE former_deletions;

CREATE TABLE catalogue (
    version INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL
);

-- The detectors' tallies, by brand and by hours since 1970.
CREATE TABLE hours (key TEXT, hour INTEGER, value BLOB NOT NULL, PRIMARY KEY (key, hour));
