-- Valid answers, by a hash of the request.
CREATE TABLE journal (
    key TEXT PRIMARY KEY,
    answer BLOB NOT NULL,
    created REAL NOT NULL
);

-- What was learned about a model: its limits, quirks and price.
CREATE TABLE model_facts (
    key TEXT PRIMARY KEY,
    value BLOB NOT NULL,
    learned REAL NOT NULL
);

-- Every attempt. `charge` counts toward ceilings: the worst case until the attempt settles.
CREATE TABLE spend (
    id TEXT PRIMARY KEY,
    run TEXT NOT NULL,
    stage TEXT NOT NULL,
    seat TEXT NOT NULL,
    ticket TEXT,
    model TEXT NOT NULL,
    day TEXT NOT NULL,
    started REAL NOT NULL,
    held_until REAL NOT NULL,
    charge REAL NOT NULL,
    input_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost_usd REAL,
    estimated INTEGER NOT NULL
);
CREATE INDEX spend_by_run ON spend (run);
CREATE INDEX spend_by_time ON spend (started);

CREATE TABLE spend_ceilings (
    run TEXT PRIMARY KEY,
    dollars REAL NOT NULL
);
