CREATE TABLE base_results (
    suite TEXT NOT NULL,
    test TEXT NOT NULL,
    verdict TEXT NOT NULL,
    recorded REAL NOT NULL,
    PRIMARY KEY (suite, test)
);
CREATE INDEX base_results_by_age ON base_results (recorded);
