CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    title TEXT NOT NULL,
    payload BLOB NOT NULL,
    repository TEXT,
    status TEXT NOT NULL,
    asked REAL NOT NULL,
    expires REAL,
    decided REAL,
    decided_by TEXT,
    note TEXT NOT NULL DEFAULT ''
);
CREATE INDEX approvals_by_status ON approvals (status, asked);
CREATE INDEX approvals_by_subject ON approvals (subject, kind);
