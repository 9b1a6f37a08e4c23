-- What differs in format 2. tables.sql then adds what is missing, and migrations.py fills that.

DROP TRIGGER tweet_changed;
DROP VIEW mentions_due;
DELETE FROM tweets WHERE NOT is_whole(id, is_result, CAST(record AS BLOB));
ALTER TABLE tweets ADD COLUMN alias TEXT;
ALTER TABLE tweets ADD COLUMN reply_to_id TEXT;
ALTER TABLE deletions RENAME TO former_deletions;

-- Emoji move out of the text index, into the spellings.
DROP TABLE search;
DROP VIEW wordings;
ALTER TABLE tweets RENAME COLUMN symbols TO spellings;
UPDATE tweets SET spellings = spellings_of(json_extract(record, '$.text')),
    reply_to_id = json_extract(record, '$.reply_to_id');
