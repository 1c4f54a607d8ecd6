-- +goose Up

-- Times are microseconds since 1970. JSON is kept as text, which keeps its bytes.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE conversations (
    id         TEXT COLLATE "C" PRIMARY KEY,
    agent      TEXT NOT NULL,
    requester  TEXT NOT NULL,
    via        TEXT NOT NULL,
    title      TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX conversations_of_requester ON conversations (requester, updated_at);

-- The instructions and tool declarations that steps were made with.
CREATE TABLE setups (
    sha256 TEXT COLLATE "C" PRIMARY KEY,
    body   TEXT NOT NULL
);

CREATE TABLE runs (
    id              TEXT COLLATE "C" PRIMARY KEY,
    conversation_id TEXT COLLATE "C" NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq             INTEGER NOT NULL,
    agent           TEXT NOT NULL,
    requester       TEXT NOT NULL,
    via             TEXT NOT NULL,
    created_at      BIGINT NOT NULL,
    resumed_from    TEXT NOT NULL,
    choice_mode     TEXT NOT NULL,
    choice_tool     TEXT NOT NULL,
    status          TEXT NOT NULL CHECK (status IN
                        ('queued', 'running', 'paused', 'completed', 'failed', 'resumed', 'expired', 'dismissed')),
    text            TEXT NOT NULL,
    error           TEXT NOT NULL,
    model           TEXT NOT NULL,
    setup           TEXT NOT NULL,
    steps           INTEGER NOT NULL,
    open_step       INTEGER NOT NULL,
    expires_at      BIGINT,
    continued_by    TEXT NOT NULL,
    input_tokens    BIGINT NOT NULL,
    output_tokens   BIGINT NOT NULL,
    choice_ignored  BOOLEAN NOT NULL,
    UNIQUE (conversation_id, seq),
    CHECK ((continued_by <> '') = (status IN ('resumed', 'expired')))
);
CREATE UNIQUE INDEX runs_one_at_work ON runs (conversation_id) WHERE status = 'running';

CREATE TABLE messages (
    conversation_id TEXT COLLATE "C" NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq             INTEGER NOT NULL,
    run_id          TEXT NOT NULL,
    speaker         TEXT NOT NULL CHECK (speaker IN ('user', 'assistant', 'gate')),
    text            TEXT NOT NULL,
    created_at      BIGINT NOT NULL,
    model           TEXT NOT NULL,
    setup           TEXT NOT NULL,
    native          TEXT,
    calls           TEXT,
    results         TEXT,
    PRIMARY KEY (conversation_id, seq)
);

CREATE TABLE calls (
    id                 TEXT COLLATE "C" PRIMARY KEY,
    conversation_id    TEXT COLLATE "C" NOT NULL, -- empty for a call from outside
    run_id             TEXT NOT NULL,
    step               INTEGER NOT NULL,
    position           INTEGER NOT NULL,
    agent              TEXT NOT NULL,
    tool               TEXT NOT NULL,
    requester          TEXT NOT NULL,
    via                TEXT NOT NULL,
    requested_at       BIGINT NOT NULL,
    context            TEXT NOT NULL,
    metadata           TEXT,
    currency           TEXT NOT NULL,
    minor_units        BOOLEAN NOT NULL,
    original_arguments TEXT NOT NULL,
    external           BOOLEAN NOT NULL,
    expires_at         BIGINT,
    requester_roles    TEXT,
    facts              TEXT,
    amount             TEXT NOT NULL,
    arguments          TEXT NOT NULL,
    revision           INTEGER NOT NULL,
    verdict            TEXT NOT NULL CHECK (verdict IN ('', 'allow', 'confirm', 'review', 'block')),
    rule               TEXT NOT NULL,
    reason             TEXT NOT NULL,
    total              TEXT,
    approvals_needed   INTEGER NOT NULL,
    reviewer_roles     TEXT,
    config_sha256      TEXT NOT NULL,
    reviews            TEXT,
    decision           TEXT NOT NULL CHECK (decision IN
                           ('allowed', 'pending', 'approved', 'edited', 'rejected', 'expired', 'withdrawn', 'blocked', 'invalid')),
    decided_at         BIGINT,
    outcome            TEXT NOT NULL CHECK (outcome IN ('waiting', 'running', 'succeeded', 'failed', 'unknown', 'not_run')),
    attempts           INTEGER NOT NULL,
    deadline           BIGINT,
    started_at         BIGINT,
    finished_at        BIGINT,
    settled_by         TEXT NOT NULL,
    result             TEXT NOT NULL,
    -- The rest is derived from the columns above, for searching.
    countable          NUMERIC, -- the amount, unless it is missing or negative
    fingerprint        TEXT COLLATE "C" NOT NULL,
    first_fingerprint  TEXT COLLATE "C" NOT NULL,
    due_at             BIGINT NOT NULL, -- expires_at, or the end of time
    CONSTRAINT runs_only_if_permitted CHECK (
        decision IN ('allowed', 'approved', 'edited')
        OR (attempts = 0 AND outcome = CASE decision WHEN 'pending' THEN 'waiting' ELSE 'not_run' END)),
    CONSTRAINT allowed_only_by_rule CHECK ((decision = 'allowed') = (verdict = 'allow')),
    CONSTRAINT started_once_claimed CHECK ((attempts = 0) = (outcome IN ('waiting', 'not_run')))
);
CREATE INDEX calls_by_time ON calls (requested_at, id);
CREATE INDEX calls_of_tool ON calls (tool, requested_at, id);
CREATE INDEX calls_of_requester ON calls (requester, requested_at, id);
CREATE INDEX calls_of_via ON calls (via, requested_at, id) WHERE via <> '';
CREATE INDEX calls_of_step ON calls (conversation_id, step, position) WHERE conversation_id <> '';
-- The columns after id let a search pass over calls without reading their rows.
CREATE INDEX calls_pending ON calls (due_at, id, agent, tool, countable) WHERE decision = 'pending';
CREATE INDEX calls_pending_of_tool ON calls (tool, due_at, id, agent, countable) WHERE decision = 'pending';
CREATE INDEX calls_pending_of_requester ON calls (requester, due_at, id) WHERE decision = 'pending';
CREATE INDEX calls_to_confirm ON calls (due_at, id) WHERE decision = 'pending' AND verdict = 'confirm';
CREATE INDEX calls_decided ON calls (decided_at, id) WHERE decision IN ('approved', 'edited', 'rejected', 'expired', 'withdrawn');
CREATE INDEX calls_decided_of_tool ON calls (tool, decided_at, id)
    WHERE decision IN ('approved', 'edited', 'rejected', 'expired', 'withdrawn');
CREATE INDEX calls_let_down ON calls (requested_at, id, agent, tool, countable)
    WHERE decision IN ('approved', 'edited') AND outcome IN ('failed', 'not_run');
CREATE INDEX calls_unknown ON calls (requested_at, id, agent, tool, countable) WHERE outcome = 'unknown';
CREATE INDEX calls_in_doubt ON calls (fingerprint) WHERE outcome IN ('unknown', 'running');
CREATE INDEX calls_to_join ON calls (first_fingerprint, requested_at) WHERE length(conversation_id) = 0;

-- Who reviewed which call, and its latest revision that they saw.
CREATE TABLE call_reviewers (
    reviewer     TEXT NOT NULL,
    requested_at BIGINT NOT NULL,
    id           TEXT COLLATE "C" NOT NULL,
    reviewed     INTEGER NOT NULL,
    PRIMARY KEY (reviewer, requested_at, id)
);

-- The rolling totals that a call belongs to.
CREATE TABLE tallies (
    call_id   TEXT COLLATE "C" NOT NULL,
    per       TEXT NOT NULL,
    key       TEXT COLLATE "C" NOT NULL,
    judged_at BIGINT NOT NULL, -- of the proposal, or the latest edit
    amount    TEXT NOT NULL,
    PRIMARY KEY (call_id, per)
);
CREATE INDEX tallies_in_window ON tallies (key, judged_at);

CREATE TABLE stops (
    kind   TEXT NOT NULL CHECK (kind IN ('tool', 'agent')),
    name   TEXT NOT NULL,
    actor  TEXT NOT NULL,
    reason TEXT NOT NULL,
    at     BIGINT NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE TABLE idempotency_keys (
    key            TEXT COLLATE "C" PRIMARY KEY, -- hash of user, operation and header
    request_sha256 TEXT NOT NULL,
    record_id      TEXT COLLATE "C" NOT NULL
);

CREATE TABLE users (
    email         TEXT PRIMARY KEY, -- lower case
    name          TEXT NOT NULL,
    roles         TEXT, -- JSON array
    disabled      BOOLEAN NOT NULL DEFAULT FALSE,
    email_off     BOOLEAN NOT NULL DEFAULT FALSE, -- wants no notifications by email
    created_at    BIGINT NOT NULL,
    password_hash TEXT NOT NULL DEFAULT '',
    invited       BOOLEAN NOT NULL DEFAULT FALSE, -- added by an administrator; left for good with the first credential
    link_seen_by  TEXT NOT NULL DEFAULT '', -- the administrator who was shown the link that set the password
    sso_issuer    TEXT NOT NULL DEFAULT '',
    sso_subject   TEXT NOT NULL DEFAULT '',
    sso_roles     TEXT, -- JSON array: what the groups gave at the last single sign-on
    signed_in_at  BIGINT,
    network       TEXT NOT NULL DEFAULT '' -- of the last sign-in
);
CREATE UNIQUE INDEX users_by_identity ON users (sso_issuer, sso_subject) WHERE sso_subject <> '';

-- These three hold only the SHA-256 of their secrets.

CREATE TABLE sessions (
    sha256     TEXT PRIMARY KEY,
    email      TEXT NOT NULL REFERENCES users (email) ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_user ON sessions (email);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    sha256     TEXT NOT NULL UNIQUE,
    email      TEXT NOT NULL REFERENCES users (email) ON DELETE CASCADE,
    name       TEXT NOT NULL,
    scopes     TEXT NOT NULL, -- JSON array
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    used_at    BIGINT
);
CREATE INDEX tokens_by_user ON tokens (email);

CREATE TABLE links (
    sha256     TEXT PRIMARY KEY,
    email      TEXT NOT NULL, -- empty in a link for the first administrator
    seen_by    TEXT NOT NULL, -- the administrator who was shown it, if any
    expires_at BIGINT NOT NULL
);

-- The envelope of an event. It names no requester, so it can outlive an erasure.
CREATE TABLE audit_events (
    id             BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
    seq            BIGINT, -- its place in the Merkle tree, once sealed
    sealed_at      BIGINT,
    hashes         BYTEA, -- of its leaf, then of each subtree that it completes
    type           TEXT NOT NULL,
    at             BIGINT NOT NULL,
    call_id        TEXT COLLATE "C" NOT NULL,
    agent          TEXT NOT NULL,
    tool           TEXT NOT NULL,
    rule           TEXT NOT NULL,
    decision       TEXT NOT NULL, -- empty unless the event holds a call
    outcome        TEXT NOT NULL,
    reviewer       TEXT NOT NULL,
    content_sha256 TEXT COLLATE "C" NOT NULL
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
    sha256    TEXT COLLATE "C" NOT NULL,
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
);

-- The exception lists. Few calls enter these.
CREATE INDEX calls_edited ON calls (requested_at, id) WHERE decision = 'edited';
CREATE INDEX calls_hasty ON calls (requested_at, id)
    WHERE decision = 'approved' AND verdict = 'review' AND decided_at - requested_at < 10000000;

-- +goose StatementBegin
CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$;
-- +goose StatementEnd
CREATE TRIGGER audit_events_no_delete BEFORE DELETE OR TRUNCATE ON audit_events
FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();
CREATE TRIGGER audit_events_no_update
BEFORE UPDATE OF id, type, at, call_id, agent, tool, rule, decision, outcome, reviewer, content_sha256 ON audit_events
FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();
CREATE TRIGGER audit_events_sealed_once BEFORE UPDATE OF seq, sealed_at, hashes ON audit_events
FOR EACH ROW WHEN (OLD.seq IS NOT NULL) EXECUTE FUNCTION audit_refuse();
CREATE TRIGGER audit_contents_no_update BEFORE UPDATE OR TRUNCATE ON audit_contents
FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();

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
