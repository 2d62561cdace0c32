-- What was learned about a repository: delivery notes, each module's lessons, and an overview.
CREATE TABLE knowledge_notes (
    number INTEGER PRIMARY KEY,
    repository TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    content TEXT NOT NULL,
    UNIQUE (repository, kind, name)
);
