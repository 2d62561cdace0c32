CREATE TABLE steward_items (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    state TEXT NOT NULL,
    changed REAL NOT NULL,
    content BLOB NOT NULL
);
CREATE INDEX steward_items_by_source ON steward_items (source);
CREATE INDEX steward_items_by_state ON steward_items (state, changed);

CREATE TABLE steward_facts (
    name TEXT PRIMARY KEY,
    value BLOB NOT NULL,
    expires REAL
);

CREATE TABLE steward_outbox (
    number INTEGER PRIMARY KEY,
    text TEXT NOT NULL,
    approval TEXT
);
