-- +goose Up

-- SQLite cannot change a CHECK in place.
CREATE TABLE wider_notices (
    letter     TEXT NOT NULL,
    email      TEXT NOT NULL,
    call_id    TEXT NOT NULL,
    kind       TEXT NOT NULL CHECK (kind IN ('waiting', 'reminder', 'decided', 'comment', 'loan', 'stranded')),
    state      TEXT NOT NULL CHECK (state IN ('gathering', 'sending', 'failed')),
    created_at BIGINT NOT NULL,
    send_by    BIGINT NOT NULL,
    event      TEXT NOT NULL DEFAULT '' -- the key of a loan's event; call_id is then empty
);
INSERT INTO wider_notices SELECT letter, email, call_id, kind, state, created_at, send_by, '' FROM notices;
DROP TABLE notices;
ALTER TABLE wider_notices RENAME TO notices;
CREATE INDEX notices_of_letter ON notices (letter);
CREATE INDEX notices_of_user ON notices (email, state);
CREATE INDEX notices_failed ON notices (created_at) WHERE state = 'failed';
