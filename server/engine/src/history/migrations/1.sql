CREATE TABLE projects (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE
);

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    project INTEGER NOT NULL REFERENCES projects,
    title TEXT NOT NULL,
    renamed INTEGER NOT NULL DEFAULT 0,
    folder TEXT NOT NULL,
    updated INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX conversations_by_time ON conversations (project, updated);
CREATE INDEX conversations_renamed ON conversations (project) WHERE renamed;

CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    agent TEXT NOT NULL,
    started INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    -- The server that is running it. Null once it has a status.
    owner TEXT,
    status TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cost_usd REAL,
    unreviewed_hunks INTEGER NOT NULL DEFAULT 0,
    -- The rest are JSON, smallest first, as reading a column walks those before it.
    session TEXT NOT NULL,
    check_result TEXT,
    changes TEXT,
    opening TEXT NOT NULL
);
CREATE INDEX runs_by_conversation ON runs (conversation, number);
CREATE INDEX runs_unfinished ON runs (owner) WHERE owner IS NOT NULL;

CREATE TABLE attachments (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    json TEXT NOT NULL
);

-- Each row is a JSON array of a run's next events.
CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    json TEXT NOT NULL
);
CREATE INDEX events_by_run ON events (run);

-- For each finished run, the hashes of the short sequences in its text. Its rowid is minus its
-- number, as searches want the newest first and the index is cheap to read only upwards.
CREATE VIRTUAL TABLE grams USING fts5 (
    hashes, content = '', contentless_delete = 1, detail = none, tokenize = ascii
);
-- Small pages let a search skip through the lists of common sequences.
INSERT INTO grams (grams, rank) VALUES ('pgsz', 500);

-- Answers to questions that are asked once.
CREATE TABLE choices (
    question TEXT PRIMARY KEY,
    answer TEXT NOT NULL
) WITHOUT ROWID;
