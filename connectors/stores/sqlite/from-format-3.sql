-- The tables from format 3 to format 4.

CREATE TABLE shared (key TEXT PRIMARY KEY, value BLOB NOT NULL, expires_s REAL);
