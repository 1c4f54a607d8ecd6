-- +goose Up

ALTER TABLE runs ADD COLUMN profile TEXT; -- JSON object
ALTER TABLE calls ADD COLUMN profile TEXT;

CREATE TABLE chat_sessions (
    sha256     TEXT PRIMARY KEY, -- of its token
    token_id   TEXT NOT NULL REFERENCES tokens (id) ON DELETE CASCADE, -- the application's
    requester  TEXT NOT NULL,
    agent      TEXT NOT NULL,
    profile    TEXT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX chat_sessions_by_end ON chat_sessions (expires_at);

CREATE INDEX conversations_by_requester ON conversations (requester, created_at, id);
CREATE INDEX conversations_by_requester_and_agent ON conversations (requester, agent, created_at, id);
CREATE INDEX conversations_by_via ON conversations (via, created_at, id) WHERE via <> '';
CREATE INDEX conversations_by_via_and_agent ON conversations (via, agent, created_at, id) WHERE via <> '';

-- Numbers the changes of a conversation's runs, and of its calls, so that an event stream reads only what is new.
ALTER TABLE runs ADD COLUMN changed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN changed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_changed ON runs (conversation_id, changed) WHERE changed <> 0;
CREATE INDEX calls_changed ON calls (conversation_id, changed) WHERE changed <> 0;
CREATE INDEX calls_of_run ON calls (run_id) WHERE run_id <> '';
