-- A JSON list of what a user may see. Null is all of them, which every earlier user keeps.
ALTER TABLE users ADD COLUMN repositories BLOB;
-- Who they are to an OpenID provider. Such a user has no password.
ALTER TABLE users ADD COLUMN identity TEXT;
CREATE UNIQUE INDEX users_by_identity ON users (identity);

-- Who asked for it on the dashboard, and so sees it even if it is of no repository.
ALTER TABLE runs ADD COLUMN requester TEXT;
-- What a search looks through, in lower case. Earlier reviews get theirs when first wanted.
ALTER TABLE runs ADD COLUMN words TEXT;
CREATE INDEX runs_without_words ON runs (number) WHERE words IS NULL AND verdict IS NOT NULL;
CREATE INDEX runs_without_report ON runs (kind, number) WHERE words IS NULL;

-- A list's filters are answered from the index, without reading the rows that they rule out.
DROP INDEX runs_by_kind;
CREATE INDEX runs_by_kind ON runs (kind, number, status, verdict, started, repository, requester);

-- Which runs have a word. Run `number` is bit `number % 62` of the block `number / 62`.
CREATE TABLE run_words (
    word BLOB NOT NULL,
    block INTEGER NOT NULL,
    bits INTEGER NOT NULL,
    PRIMARY KEY (word, block)
);

-- Each finding that ever stood, and when a later review of its branch found it fixed.
CREATE TABLE finding_outcomes (
    repository TEXT NOT NULL,
    finding TEXT NOT NULL,
    raised REAL NOT NULL,
    proved INTEGER NOT NULL,
    fixed REAL,
    PRIMARY KEY (repository, finding)
);
CREATE INDEX finding_outcomes_by_time ON finding_outcomes (raised);

CREATE TABLE audit_log (
    number INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL,
    repository TEXT
);
