-- What has been left for workers and is not yet done. The workflow engine's queues are filled
-- from here, and can be filled again after a restore or an upgrade.
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    run TEXT NOT NULL,
    argument BLOB NOT NULL,
    subject TEXT,
    queued REAL NOT NULL,
    dispatched INTEGER NOT NULL,
    starts INTEGER NOT NULL,
    executor TEXT
);
CREATE INDEX jobs_by_dispatch ON jobs (dispatched, number);
CREATE INDEX jobs_by_subject ON jobs (subject);

-- `proof` is sealed with the worker's key, so that a newcomer can tell whether it has the same.
CREATE TABLE workers (
    executor TEXT PRIMARY KEY,
    proof BLOB NOT NULL
);
