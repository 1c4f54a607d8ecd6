-- +goose Up

ALTER TABLE users ADD COLUMN slack_off BOOLEAN NOT NULL DEFAULT FALSE; -- wants no direct messages in Slack

-- A reviewer to whom the app has had something to send.
CREATE TABLE slack_recipients (
    email        TEXT PRIMARY KEY,
    round        TEXT UNIQUE,               -- of the one job that does their tasks; NULL while there are none
    member       TEXT NOT NULL DEFAULT '',  -- Slack's id; empty if it has none
    looked_up_at BIGINT,
    failures     INTEGER NOT NULL DEFAULT 0, -- in a row
    error        TEXT NOT NULL DEFAULT '',
    failed_at    BIGINT
);

-- What is yet to be done to a recipient's message about a call.
CREATE TABLE slack_tasks (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    email   TEXT NOT NULL,
    call_id TEXT NOT NULL,
    kind    TEXT NOT NULL CHECK (kind IN ('update', 'waiting', 'edited', 'escalated', 'answered', 'reminder')),
    at      BIGINT NOT NULL -- of the news
);
CREATE INDEX slack_tasks_of_recipient ON slack_tasks (email, (kind = 'update'), id);
CREATE INDEX slack_tasks_of_call ON slack_tasks (call_id);

CREATE TABLE slack_messages (
    call_id TEXT NOT NULL,
    email   TEXT NOT NULL,
    member  TEXT NOT NULL,
    channel TEXT NOT NULL,
    ts      TEXT NOT NULL,
    digest  TEXT NOT NULL,   -- of what it shows
    as_of   BIGINT NOT NULL, -- when it was first sent, it told of everything until then
    PRIMARY KEY (call_id, email)
);
