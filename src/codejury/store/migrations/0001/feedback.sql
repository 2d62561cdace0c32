-- Each finding as last reported, so that neither feedback nor a juror's record reads old reports.
CREATE TABLE findings (
    repository TEXT NOT NULL,
    id TEXT NOT NULL,
    lesson BLOB NOT NULL,
    upheld INTEGER NOT NULL,
    proved INTEGER NOT NULL,
    secret INTEGER NOT NULL,
    is_unique INTEGER NOT NULL,
    reported REAL NOT NULL,
    PRIMARY KEY (repository, id)
);

CREATE TABLE finding_reporters (
    repository TEXT NOT NULL,
    finding TEXT NOT NULL,
    seat TEXT NOT NULL,
    model TEXT NOT NULL,
    first_reported REAL NOT NULL,
    PRIMARY KEY (repository, finding, seat, model)
);

-- The lesson is copied, since it is about the code as it stood when the person spoke.
CREATE TABLE feedback (
    repository TEXT NOT NULL,
    finding TEXT NOT NULL,
    wrong INTEGER NOT NULL,
    lesson BLOB NOT NULL,
    given REAL NOT NULL,
    PRIMARY KEY (repository, finding)
);

CREATE TABLE sittings (
    seat TEXT NOT NULL,
    model TEXT NOT NULL,
    cost_usd REAL,
    sat REAL NOT NULL
);
