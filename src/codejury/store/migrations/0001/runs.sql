CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    repository TEXT,
    branch TEXT,
    parent TEXT,
    status TEXT NOT NULL,
    verdict TEXT,
    started REAL NOT NULL,
    finished REAL
);
CREATE INDEX runs_by_kind ON runs (kind, number);
CREATE INDEX runs_by_repository ON runs (repository, number);
CREATE INDEX runs_by_branch ON runs (repository, branch, number);
CREATE INDEX runs_by_end ON runs (finished);
CREATE INDEX runs_by_parent ON runs (parent, number);

-- Results and diffs are large, so they stay out of the rows that lists read.
CREATE TABLE run_attachments (
    run TEXT NOT NULL,
    name TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (run, name)
);

CREATE TABLE run_events (
    number INTEGER PRIMARY KEY,
    run TEXT NOT NULL,
    at REAL NOT NULL,
    event BLOB NOT NULL
);
CREATE INDEX run_events_by_run ON run_events (run, number);
