-- Records are JSON. The other columns repeat the parts of them that are searched.

CREATE TABLE terminals (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    name       TEXT,
    parent     INTEGER,
    unfinished INTEGER NOT NULL,
    current    INTEGER NOT NULL,
    disposable INTEGER, -- since when, in seconds
    terminal   TEXT NOT NULL,
    private    TEXT NOT NULL
) STRICT;
CREATE INDEX terminals_by_name ON terminals (name) WHERE name IS NOT NULL;
CREATE INDEX terminals_by_parent ON terminals (parent) WHERE parent IS NOT NULL;
CREATE INDEX terminals_current ON terminals (id) WHERE current;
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
