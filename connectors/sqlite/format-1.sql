-- Format 1. A new database is made by this script and then each later one, so none may change.
-- The triggers keep what the page reads in step with `tweets`.

CREATE TABLE tweets (
    arrival INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    time_s REAL NOT NULL,
    received_s REAL NOT NULL,
    edit_id TEXT,
    repost_of TEXT,
    author_id TEXT,
    is_result INTEGER NOT NULL, -- 0 for a parent that is only context
    symbols TEXT NOT NULL, -- its emoji, spelt as words for the text index
    record TEXT NOT NULL -- the result or the parent, as JSON
);
CREATE INDEX tweets_by_edit ON tweets (edit_id) WHERE edit_id IS NOT NULL;
CREATE INDEX tweets_by_original ON tweets (repost_of) WHERE repost_of IS NOT NULL;
CREATE INDEX tweets_by_account ON tweets (author_id) WHERE author_id IS NOT NULL;
CREATE INDEX parents_by_time ON tweets (time_s) WHERE NOT is_result;

CREATE TABLE deletions (id TEXT PRIMARY KEY, time_s REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE shifts (
    id TEXT PRIMARY KEY,
    brand TEXT NOT NULL,
    start_s REAL NOT NULL,
    end_s REAL,
    record TEXT NOT NULL
);

-- A row for each result under 'all', and one under each of its brands.
CREATE TABLE mentions (
    brand TEXT,
    time_s REAL,
    arrival INTEGER,
    label TEXT,
    muted INTEGER,
    corrected INTEGER,
    PRIMARY KEY (brand, time_s, arrival)
) WITHOUT ROWID;
CREATE INDEX corrections ON mentions (brand, time_s) WHERE corrected;
CREATE VIEW mentions_due AS
SELECT brands.value AS brand, time_s, arrival, json_extract(record, '$.label') AS label,
    json_extract(record, '$.muted') AS muted, json_extract(record, '$.corrected') AS corrected
FROM tweets, json_each(json_insert(json_extract(record, '$.brands'), '$[#]', 'all')) AS brands
WHERE is_result;

-- Labels counted by the minute and by the hour.
CREATE TABLE tallies (
    span_s INTEGER,
    start_s INTEGER,
    brand TEXT,
    negative INTEGER,
    neutral INTEGER,
    positive INTEGER,
    PRIMARY KEY (span_s, start_s, brand)
) WITHOUT ROWID;

CREATE VIEW wordings AS
SELECT arrival, json_extract(record, '$.text') AS text, json_extract(record, '$.author') AS author,
    json_extract(record, '$.conversation_id') AS conversation, symbols
FROM tweets;
CREATE VIRTUAL TABLE search USING fts5 (
    text, author, conversation, symbols, content = wordings, content_rowid = arrival, columnsize = 0
);

CREATE TRIGGER tweet_added AFTER INSERT ON tweets BEGIN
    INSERT INTO mentions SELECT * FROM mentions_due WHERE arrival = new.arrival;
END;
CREATE TRIGGER tweet_removed BEFORE DELETE ON tweets BEGIN
    DELETE FROM mentions WHERE time_s = old.time_s AND arrival = old.arrival
        AND brand IN (SELECT brand FROM mentions_due WHERE arrival = old.arrival);
    INSERT INTO search (search, rowid, text, author, conversation, symbols)
        SELECT 'delete', * FROM wordings WHERE arrival = old.arrival;
END;
CREATE TRIGGER tweet_changing BEFORE UPDATE ON tweets BEGIN
    DELETE FROM mentions WHERE time_s = old.time_s AND arrival = old.arrival
        AND brand IN (SELECT brand FROM mentions_due WHERE arrival = old.arrival);
END;
CREATE TRIGGER tweet_changed AFTER UPDATE ON tweets BEGIN
    INSERT INTO mentions SELECT * FROM mentions_due WHERE arrival = new.arrival;
END;

CREATE TRIGGER mention_added AFTER INSERT ON mentions WHEN new.label NOT NULL AND NOT new.muted BEGIN
    INSERT INTO tallies
    SELECT column1, CAST(new.time_s / column1 AS INTEGER) * column1, new.brand,
        new.label = 'negative', new.label = 'neutral', new.label = 'positive'
    FROM (VALUES (60), (3600)) WHERE true
    ON CONFLICT DO UPDATE SET negative = negative + excluded.negative,
        neutral = neutral + excluded.neutral, positive = positive + excluded.positive;
END;
CREATE TRIGGER mention_removed AFTER DELETE ON mentions WHEN old.label NOT NULL AND NOT old.muted BEGIN
    UPDATE tallies SET negative = negative - (old.label = 'negative'),
        neutral = neutral - (old.label = 'neutral'), positive = positive - (old.label = 'positive')
    WHERE brand = old.brand AND (
        span_s = 60 AND start_s = CAST(old.time_s / 60 AS INTEGER) * 60
        OR span_s = 3600 AND start_s = CAST(old.time_s / 3600 AS INTEGER) * 3600
    );
END;
