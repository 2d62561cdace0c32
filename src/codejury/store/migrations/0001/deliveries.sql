CREATE TABLE deliveries (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    repository TEXT NOT NULL,
    issue TEXT,
    status TEXT NOT NULL,
    job INTEGER NOT NULL,
    executor TEXT,
    content BLOB NOT NULL
);
CREATE INDEX deliveries_by_repository ON deliveries (repository, number);
CREATE INDEX deliveries_by_status ON deliveries (status, number);

-- A ticket's text lives in its delivery. Here are its number and its copy in Jira.
CREATE TABLE tickets (
    number INTEGER PRIMARY KEY,
    delivery TEXT NOT NULL,
    job INTEGER NOT NULL,
    place INTEGER NOT NULL,
    jira_key TEXT,
    jira_tried REAL,
    UNIQUE (delivery, job, place)
);

CREATE TABLE bundles (
    number INTEGER PRIMARY KEY,
    repository TEXT NOT NULL,
    tip TEXT NOT NULL,
    needs TEXT NOT NULL,
    delivery TEXT, -- null for a base, which deliveries share
    content BLOB NOT NULL,
    UNIQUE (repository, tip)
);
