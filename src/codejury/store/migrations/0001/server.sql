CREATE TABLE users (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    password_hash TEXT NOT NULL,
    first_password INTEGER NOT NULL,
    github_token BLOB
);

-- Of a session or a token, only a digest is kept.
CREATE TABLE sessions (
    digest TEXT PRIMARY KEY,
    owner TEXT NOT NULL REFERENCES users (name) ON DELETE CASCADE,
    expires REAL NOT NULL
);

CREATE TABLE api_tokens (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL REFERENCES users (name) ON DELETE CASCADE,
    label TEXT NOT NULL,
    role TEXT NOT NULL,
    created REAL NOT NULL
);

-- Things counted for a while: attempts to sign in, and webhook deliveries.
CREATE TABLE tallies (
    name TEXT PRIMARY KEY,
    count INTEGER NOT NULL,
    expires REAL NOT NULL
);
CREATE INDEX tallies_by_age ON tallies (expires);

CREATE TABLE repositories (
    id TEXT PRIMARY KEY,
    source BLOB NOT NULL
);
