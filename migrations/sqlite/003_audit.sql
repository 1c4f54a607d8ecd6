-- +goose Up

-- The envelope of an event. It names no requester, so it can outlive an erasure.
CREATE TABLE audit_events (
    id             INTEGER PRIMARY KEY AUTOINCREMENT,
    seq            BIGINT, -- its place in the Merkle tree, once sealed
    sealed_at      BIGINT,
    hashes         BLOB, -- of its leaf, then of each subtree that it completes
    type           TEXT NOT NULL,
    at             BIGINT NOT NULL,
    call_id        TEXT NOT NULL,
    agent          TEXT NOT NULL,
    tool           TEXT NOT NULL,
    rule           TEXT NOT NULL,
    decision       TEXT NOT NULL, -- empty unless the event holds a call
    outcome        TEXT NOT NULL,
    reviewer       TEXT NOT NULL,
    content_sha256 TEXT NOT NULL
);
CREATE UNIQUE INDEX audit_events_sealed ON audit_events (seq) WHERE seq IS NOT NULL;
CREATE INDEX audit_events_unsealed ON audit_events (id) WHERE seq IS NULL;
CREATE INDEX audit_events_of_call ON audit_events (call_id, id);
CREATE INDEX audit_events_proposals ON audit_events (at, call_id) WHERE type = 'call.proposed';
CREATE INDEX audit_events_access ON audit_events (at, id) WHERE decision = '';
CREATE INDEX audit_events_access_of_type ON audit_events (type, at, id) WHERE decision = '';

-- sha256 is the hash of salt, a NUL and body. The event's time leads the key,
-- so that writing and verifying touch neighbouring pages.
CREATE TABLE audit_contents (
    logged_at BIGINT NOT NULL,
    sha256    TEXT NOT NULL,
    salt      TEXT NOT NULL,
    body      TEXT NOT NULL,
    PRIMARY KEY (logged_at, sha256)
);

-- Counts for the overview, by the day of the request. Sealing adds to them, off the path of calls.
CREATE TABLE daily_decisions (
    day      BIGINT NOT NULL, -- since 1970, in UTC
    rule     TEXT NOT NULL,
    decision TEXT NOT NULL, -- pending counts every call that was held, decided since or not
    calls    BIGINT NOT NULL,
    -- Of those, how many a person decided within so many seconds.
    in_10    BIGINT NOT NULL,
    in_60    BIGINT NOT NULL,
    in_600   BIGINT NOT NULL,
    in_3600  BIGINT NOT NULL,
    in_14400 BIGINT NOT NULL,
    in_86400 BIGINT NOT NULL,
    PRIMARY KEY (day, rule, decision)
) WITHOUT ROWID;

-- The exception lists. Few calls enter these.
CREATE INDEX calls_edited ON calls (requested_at, id) WHERE decision = 'edited';
CREATE INDEX calls_hasty ON calls (requested_at, id)
    WHERE decision = 'approved' AND verdict = 'review' AND decided_at - requested_at < 10000000;

-- +goose StatementBegin
CREATE TRIGGER audit_events_no_delete BEFORE DELETE ON audit_events
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_events_no_update
BEFORE UPDATE OF id, type, at, call_id, agent, tool, rule, decision, outcome, reviewer, content_sha256 ON audit_events
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_events_sealed_once BEFORE UPDATE OF seq, sealed_at, hashes ON audit_events WHEN OLD.seq IS NOT NULL
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_contents_no_update BEFORE UPDATE ON audit_contents
BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
-- +goose StatementEnd
