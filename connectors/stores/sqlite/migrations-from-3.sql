-- The tables from format 3 to format 4. migrations.py then fills `shared` and the mentions.

CREATE TABLE shared (key TEXT PRIMARY KEY, value BLOB NOT NULL, expires_s REAL);
UPDATE tweets SET author_id = account_name(author_id) WHERE author_id != account_name(author_id);
