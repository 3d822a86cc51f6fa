-- Records are JSON. The other columns repeat the parts of them that are searched.

CREATE TABLE terminals (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    name       TEXT,
    parent     INTEGER,
    unfinished INTEGER NOT NULL,
    current    INTEGER NOT NULL,
    disposable INTEGER, -- since when, in seconds
    master     INTEGER, -- the client or sandbox of the owner's under which it was started
    terminal   TEXT NOT NULL,
    private    TEXT NOT NULL
) STRICT;
CREATE INDEX terminals_by_name ON terminals (name) WHERE name IS NOT NULL;
CREATE INDEX terminals_by_parent ON terminals (parent) WHERE parent IS NOT NULL;
CREATE INDEX terminals_by_master ON terminals (master, id, current) WHERE master IS NOT NULL;
CREATE INDEX terminals_current ON terminals (id) WHERE current;
CREATE INDEX terminals_unfinished ON terminals (id) WHERE unfinished;
CREATE INDEX terminals_disposable ON terminals (disposable) WHERE disposable IS NOT NULL;

CREATE TABLE receipts (
    terminal INTEGER NOT NULL REFERENCES terminals ON DELETE CASCADE,
    turn     INTEGER NOT NULL,
    harvest  TEXT NOT NULL,
    receipt  TEXT NOT NULL,
    PRIMARY KEY (terminal, turn)
) STRICT;

CREATE TABLE events (
    seq   INTEGER PRIMARY KEY,
    event TEXT NOT NULL
) STRICT;

CREATE TABLE approvals (
    id       INTEGER PRIMARY KEY,
    open     INTEGER NOT NULL, -- pending, or approved and not yet used
    approval TEXT NOT NULL
) STRICT;
CREATE INDEX approvals_open ON approvals (id) WHERE open;

-- History. These tables do not refer to `terminals`, because they outlive its rows.

CREATE TABLE tasks (
    id       INTEGER PRIMARY KEY,
    name     TEXT,
    agent    TEXT NOT NULL,
    model    TEXT,
    project  TEXT NOT NULL,
    creators TEXT NOT NULL, -- a JSON array of numbers
    spoke    INTEGER        -- the time of its last remark, in seconds; NULL once its text is gone
) STRICT;
CREATE INDEX tasks_by_name ON tasks (name) WHERE name IS NOT NULL;
CREATE INDEX tasks_by_age ON tasks (spoke) WHERE spoke IS NOT NULL;
CREATE TRIGGER tasks_are_renamed AFTER UPDATE OF name ON terminals WHEN old.name IS NOT new.name
BEGIN UPDATE tasks SET name = new.name WHERE id = new.id; END;

CREATE TABLE turns (
    task          INTEGER NOT NULL,
    turn          INTEGER NOT NULL,
    outcome       TEXT NOT NULL,
    passed        INTEGER,
    ended         INTEGER NOT NULL, -- in seconds
    seconds       REAL NOT NULL,
    input_tokens  INTEGER,
    output_tokens INTEGER,
    PRIMARY KEY (task, turn)
) STRICT, WITHOUT ROWID;

CREATE TABLE remarks (
    seq  INTEGER PRIMARY KEY AUTOINCREMENT,
    task INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    kind TEXT NOT NULL,
    time INTEGER NOT NULL, -- in seconds
    text TEXT NOT NULL
) STRICT;
CREATE INDEX remarks_in_order ON remarks (task);
CREATE INDEX remarks_by_kind ON remarks (task, turn, kind);

-- The prompts and answers among the remarks, by `seq`. Without `prefix`, a short one would merge thousands of words.
CREATE VIRTUAL TABLE words USING fts5 (
    text, content = '', columnsize = 0, prefix = '3 4 5', tokenize = 'unicode61 remove_diacritics 2'
);

CREATE TABLE keys (
    holder   INTEGER NOT NULL, -- the sandbox that gave it, or 0 for the owner
    key      TEXT NOT NULL,
    request  BLOB NOT NULL,    -- a digest
    terminal INTEGER NOT NULL UNIQUE REFERENCES terminals ON DELETE CASCADE,
    whole    INTEGER NOT NULL, -- every entrant of its race has been started
    PRIMARY KEY (holder, key)
) STRICT;

-- The prompts of queued tasks, which may be too many and too long for memory.
CREATE TABLE prompts (
    terminal INTEGER PRIMARY KEY REFERENCES terminals ON DELETE CASCADE,
    prompt   TEXT NOT NULL
) STRICT;

CREATE TABLE clients (
    id     INTEGER PRIMARY KEY, -- from the counter of terminals
    name   TEXT NOT NULL UNIQUE,
    hash   BLOB UNIQUE, -- of its token; a folder's grant has none
    client TEXT NOT NULL
) STRICT;

CREATE TABLE outbox (
    id     TEXT PRIMARY KEY,
    letter TEXT NOT NULL
) STRICT;
