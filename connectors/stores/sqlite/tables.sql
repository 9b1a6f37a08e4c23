-- All the tables. An upgrade runs this too, so it adds only what a database lacks.

CREATE TABLE IF NOT EXISTS tweets (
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
    reply_to_id TEXT,
    original_author_id TEXT -- likewise as `account_name` gives it
);
CREATE INDEX IF NOT EXISTS tweets_by_edit ON tweets (edit_id) WHERE edit_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS tweets_by_original ON tweets (repost_of) WHERE repost_of IS NOT NULL;
CREATE INDEX IF NOT EXISTS tweets_by_account ON tweets (author_id) WHERE author_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS reposts_by_account ON tweets (original_author_id)
WHERE original_author_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS checked ON tweets (arrival) WHERE instr(record, '"checks":[{');
CREATE INDEX IF NOT EXISTS tweets_by_alias ON tweets (alias) WHERE alias IS NOT NULL;
CREATE INDEX IF NOT EXISTS tweets_by_parent ON tweets (reply_to_id) WHERE reply_to_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS tweets_by_spellings ON tweets (spellings) WHERE spellings != '';
CREATE INDEX IF NOT EXISTS parents_by_time ON tweets (time_s) WHERE NOT is_result;

CREATE TABLE IF NOT EXISTS deletions (
    kind TEXT, -- 'post' or 'account'; or 'pruned', for an undated tweet that has gone
    id TEXT,
    time_s REAL NOT NULL,
    unmatched_since_s REAL, -- when it came, for as long as it has reached no tweet
    PRIMARY KEY (kind, id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS unmatched ON deletions (unmatched_since_s)
WHERE unmatched_since_s NOT NULL;

CREATE TABLE IF NOT EXISTS catalogue (
    version INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL -- the change, as JSON
);
CREATE TABLE IF NOT EXISTS state (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS shifts (
    id TEXT PRIMARY KEY,
    brand TEXT NOT NULL,
    start_s REAL NOT NULL,
    end_s REAL,
    record TEXT NOT NULL
);

CREATE VIEW IF NOT EXISTS wordings AS
SELECT arrival, json_extract(record, '$.text') AS text, json_extract(record, '$.author') AS author,
    json_extract(record, '$.conversation_id') AS conversation
FROM tweets;
CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5 (
    text, author, conversation, content = wordings, content_rowid = arrival, columnsize = 0
);
-- While `search` lacks the latest tweets, this has one row: the last arrival that it does have.
CREATE TABLE IF NOT EXISTS unindexed (after INTEGER NOT NULL);

-- The detectors' tallies, by brand and by hours since 1970.
CREATE TABLE IF NOT EXISTS hours (
    key TEXT, hour INTEGER, value BLOB NOT NULL, PRIMARY KEY (key, hour)
);

-- The key-value port's values.
CREATE TABLE IF NOT EXISTS shared (key TEXT PRIMARY KEY, value BLOB NOT NULL, expires_s REAL);

-- The rest is what the page and the report read. It is derived from `tweets`, so an upgrade drops
-- it first. Triggers remove its rows, but mentions.py adds them, which is far cheaper by the batch.

-- A row for each mention, and one under 'all' for each result. Each of those is there with the
-- topic '', and again with each of its tweet's topics.
CREATE TABLE mentions (
    brand TEXT,
    topic TEXT,
    time_s REAL,
    arrival INTEGER,
    label TEXT,
    excluded INTEGER, -- 0, or which of the exclusions, counted from 1
    corrected INTEGER,
    intent TEXT,
    urgency INTEGER, -- its place in the inbox, if it belongs there
    facets TEXT, -- a JSON object of its other values by name
    source TEXT,
    language TEXT,
    followers INTEGER,
    sample_hash INTEGER, -- this and the rest are the tweet's `Keys`
    author INTEGER,
    wording INTEGER,
    engagement INTEGER,
    PRIMARY KEY (brand, topic, time_s, arrival)
) WITHOUT ROWID;
CREATE INDEX corrections ON mentions (brand, topic, time_s) WHERE corrected;
CREATE INDEX inbox
ON mentions (brand, urgency >= 3000, time_s, urgency, wording, sample_hash, intent, facets)
WHERE urgency NOT NULL AND topic = '';
-- A sixteenth of the mentions, so that a small sample need not read them all.
CREATE INDEX sampled ON mentions (brand, topic, time_s, arrival, sample_hash, label, excluded, wording)
WHERE sample_hash < 1048576;
CREATE INDEX with_facets ON mentions (facets) WHERE facets != '{}';
CREATE INDEX uncounted ON mentions (topic, excluded, time_s, language, label)
WHERE excluded OR label IS NULL;

-- Labels counted by the minute and by the hour.
CREATE TABLE tallies (
    span_s INTEGER,
    start_s INTEGER,
    brand TEXT,
    topic TEXT,
    negative INTEGER,
    neutral INTEGER,
    positive INTEGER,
    PRIMARY KEY (span_s, start_s, brand, topic)
) WITHOUT ROWID;

-- All mentions counted by the day and by their fields, with '' for none. The view gives them the
-- columns of `mentions`, so that one condition serves both.
CREATE TABLE day_counts (
    brand TEXT,
    day_s INTEGER,
    label TEXT,
    excluded INTEGER,
    intent TEXT,
    source TEXT,
    language TEXT,
    size INTEGER,
    PRIMARY KEY (brand, day_s, label, excluded, intent, source, language)
) WITHOUT ROWID;
CREATE VIEW days AS
SELECT brand, '' AS topic, day_s AS time_s, nullif(label, '') AS label, excluded,
    nullif(intent, '') AS intent, nullif(source, '') AS source, nullif(language, '') AS language, size
FROM day_counts WHERE size;

CREATE TRIGGER tweet_removed BEFORE DELETE ON tweets BEGIN
    DELETE FROM mentions WHERE time_s = old.time_s AND arrival = old.arrival
        AND brand IN (SELECT 'all' UNION ALL SELECT value FROM json_each(old.record, '$.brands'))
        AND topic IN (SELECT '' UNION ALL SELECT value FROM json_each(old.record, '$.topics'));
    INSERT INTO search (search, rowid, text, author, conversation)
        SELECT 'delete', * FROM wordings WHERE arrival = old.arrival
        AND NOT EXISTS (SELECT 1 FROM unindexed WHERE after < old.arrival);
END;

CREATE TRIGGER tweet_changing BEFORE UPDATE ON tweets BEGIN
    DELETE FROM mentions WHERE time_s = old.time_s AND arrival = old.arrival
        AND brand IN (SELECT 'all' UNION ALL SELECT value FROM json_each(old.record, '$.brands'))
        AND topic IN (SELECT '' UNION ALL SELECT value FROM json_each(old.record, '$.topics'));
END;

-- Times before 1970 are negative, and must round down too.
CREATE TRIGGER mention_uncounted AFTER DELETE ON mentions WHEN old.topic = '' BEGIN
    UPDATE day_counts SET size = size - 1
    WHERE brand = old.brand
        AND day_s = CAST(old.time_s AS INTEGER) - (old.time_s % 86400 + 86400) % 86400
        AND label = coalesce(old.label, '') AND excluded = old.excluded
        AND intent = coalesce(old.intent, '') AND source = coalesce(old.source, '')
        AND language = coalesce(old.language, '');
END;

CREATE TRIGGER mention_removed AFTER DELETE ON mentions
WHEN old.label NOT NULL AND NOT old.excluded BEGIN
    UPDATE tallies SET negative = negative - (old.label = 'negative'),
        neutral = neutral - (old.label = 'neutral'), positive = positive - (old.label = 'positive')
    WHERE brand = old.brand AND topic = old.topic AND (
        span_s = 60 AND start_s = CAST(old.time_s AS INTEGER) - (old.time_s % 60 + 60) % 60
        OR span_s = 3600
        AND start_s = CAST(old.time_s AS INTEGER) - (old.time_s % 3600 + 3600) % 3600
    );
END;
