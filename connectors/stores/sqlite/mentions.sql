-- What the page and the report read, kept in step with `tweets`. Triggers remove rows. mentions.py
-- adds them, since a whole batch at once is far cheaper than by trigger.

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
    facets TEXT, -- a JSON object of its values by name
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
CREATE INDEX uncounted ON mentions (topic, time_s, excluded, language, label)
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

CREATE TRIGGER tweet_removed BEFORE DELETE ON tweets BEGIN
    DELETE FROM mentions WHERE time_s = old.time_s AND arrival = old.arrival
        AND brand IN (SELECT 'all' UNION ALL SELECT value FROM json_each(old.record, '$.brands'))
        AND topic IN (SELECT '' UNION ALL SELECT value FROM json_each(old.record, '$.topics'));
    INSERT INTO search (search, rowid, text, author, conversation)
        SELECT 'delete', * FROM wordings WHERE arrival = old.arrival;
END;

CREATE TRIGGER tweet_changing BEFORE UPDATE ON tweets BEGIN
    DELETE FROM mentions WHERE time_s = old.time_s AND arrival = old.arrival
        AND brand IN (SELECT 'all' UNION ALL SELECT value FROM json_each(old.record, '$.brands'))
        AND topic IN (SELECT '' UNION ALL SELECT value FROM json_each(old.record, '$.topics'));
END;

-- Times before 1970 are negative, and must round down too.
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
