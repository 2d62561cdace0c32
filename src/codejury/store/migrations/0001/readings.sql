CREATE TABLE readings (
    key TEXT PRIMARY KEY,
    reading TEXT NOT NULL,
    created REAL NOT NULL
);
