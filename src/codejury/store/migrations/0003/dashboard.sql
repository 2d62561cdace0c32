-- The sums of whether reviewing pays are read from indexes alone.
CREATE INDEX runs_by_start ON runs (kind, started, repository, verdict, finished, id);
DROP INDEX spend_by_run;
CREATE INDEX spend_by_run ON spend (run, cost_usd, estimated);
DROP INDEX finding_outcomes_by_time;
CREATE INDEX finding_outcomes_by_time ON finding_outcomes (raised, repository, proved, fixed);

-- What a machine's settings file last held, without its secrets, so that an edit can be told.
CREATE TABLE settings_seen (
    place TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    content BLOB NOT NULL
);
