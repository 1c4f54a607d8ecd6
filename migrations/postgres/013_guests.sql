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
