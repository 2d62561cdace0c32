-- Also run, on its own, in the Postgres that `memory.episodic` names.
CREATE TABLE IF NOT EXISTS steward_episodes (
    id TEXT PRIMARY KEY,
    at REAL NOT NULL,
    signature TEXT NOT NULL,
    label TEXT NOT NULL,
    area TEXT NOT NULL,
    title TEXT NOT NULL,
    outcome TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS steward_episodes_by_time ON steward_episodes (at);
CREATE INDEX IF NOT EXISTS steward_episodes_by_label ON steward_episodes (label, at);
CREATE INDEX IF NOT EXISTS steward_episodes_by_signature ON steward_episodes (signature, at);
