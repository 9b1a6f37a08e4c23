-- From format 1 to format 2.

-- The store adds a whole batch's mentions and tallies at once, which is far cheaper than by trigger.
DROP TRIGGER tweet_added;
DROP TRIGGER mention_added;
DROP TRIGGER tweet_changed;
CREATE TRIGGER tweet_changed AFTER UPDATE ON tweets BEGIN
    INSERT INTO mentions SELECT * FROM mentions_due WHERE arrival = new.arrival;
    INSERT INTO tallies
    SELECT column1, CAST(time_s / column1 AS INTEGER) * column1, brand,
        label = 'negative', label = 'neutral', label = 'positive'
    FROM mentions_due, (VALUES (60), (3600))
    WHERE arrival = new.arrival AND label NOT NULL AND NOT muted
    ON CONFLICT DO UPDATE SET negative = negative + excluded.negative,
        neutral = neutral + excluded.neutral, positive = positive + excluded.positive;
END;

-- When a deletion came, for as long as it has reached no tweet. Only then may it be forgotten.
ALTER TABLE deletions ADD COLUMN stray_since_s REAL;
CREATE INDEX strays ON deletions (stray_since_s) WHERE stray_since_s NOT NULL;
