-- What goes when a tweet is removed or changed. mentions.py adds rows, since a whole batch at once
-- is far cheaper than by trigger.

CREATE TRIGGER tweet_removed BEFORE DELETE ON tweets BEGIN
    DELETE FROM mentions WHERE time_s = old.time_s AND arrival = old.arrival
        AND brand IN (SELECT 'all' UNION ALL SELECT value FROM json_each(old.record, '$.brands'));
    INSERT INTO search (search, rowid, text, author, conversation)
        SELECT 'delete', * FROM wordings WHERE arrival = old.arrival;
END;

CREATE TRIGGER tweet_changing BEFORE UPDATE ON tweets BEGIN
    DELETE FROM mentions WHERE time_s = old.time_s AND arrival = old.arrival
        AND brand IN (SELECT 'all' UNION ALL SELECT value FROM json_each(old.record, '$.brands'));
END;

CREATE TRIGGER mention_removed AFTER DELETE ON mentions
WHEN old.label NOT NULL AND NOT old.excluded BEGIN
    UPDATE tallies SET negative = negative - (old.label = 'negative'),
        neutral = neutral - (old.label = 'neutral'), positive = positive - (old.label = 'positive')
    WHERE brand = old.brand AND (
        span_s = 60 AND start_s = CAST(old.time_s / 60 AS INTEGER) * 60
        OR span_s = 3600 AND start_s = CAST(old.time_s / 3600 AS INTEGER) * 3600
    );
END;
