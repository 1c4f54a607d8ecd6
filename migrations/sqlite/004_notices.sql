-- +goose Up

-- What users are yet to be told by email. The notices of one letter go in one message.
CREATE TABLE notices (
    letter     TEXT NOT NULL,
    email      TEXT NOT NULL,
    call_id    TEXT NOT NULL,
    kind       TEXT NOT NULL CHECK (kind IN ('waiting', 'reminder', 'decided')),
    state      TEXT NOT NULL CHECK (state IN ('gathering', 'sending', 'failed')),
    created_at BIGINT NOT NULL,
    send_by    BIGINT NOT NULL
);
CREATE INDEX notices_of_letter ON notices (letter);
CREATE INDEX notices_of_user ON notices (email, state);
CREATE INDEX notices_failed ON notices (created_at) WHERE state = 'failed';
