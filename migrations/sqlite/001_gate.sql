-- +goose Up

-- Times are microseconds since 1970. JSON is kept as text, which keeps its bytes.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE conversations (
    id         TEXT PRIMARY KEY,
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
    sha256 TEXT PRIMARY KEY,
    body   TEXT NOT NULL
);

CREATE TABLE runs (
    id              TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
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
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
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
    id                 TEXT PRIMARY KEY,
    conversation_id    TEXT NOT NULL, -- empty for a call from outside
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
    fingerprint        TEXT NOT NULL,
    first_fingerprint  TEXT NOT NULL,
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
CREATE INDEX calls_pending ON calls (due_at, id) WHERE decision = 'pending';
CREATE INDEX calls_pending_of_requester ON calls (requester) WHERE decision = 'pending';
CREATE INDEX calls_to_confirm ON calls (due_at, id) WHERE decision = 'pending' AND verdict = 'confirm';
CREATE INDEX calls_decided ON calls (decided_at, id) WHERE decision IN ('approved', 'edited', 'rejected', 'expired', 'withdrawn');
CREATE INDEX calls_let_down ON calls (requested_at, id) WHERE decision IN ('approved', 'edited') AND outcome IN ('failed', 'not_run');
CREATE INDEX calls_unknown ON calls (requested_at, id) WHERE outcome = 'unknown';
CREATE INDEX calls_in_doubt ON calls (fingerprint) WHERE outcome = 'unknown' OR (outcome = 'running' AND attempts > 1);
-- Not `= ''`, which would make SQLite plan each `conversation_id = $1` anew for every value.
CREATE INDEX calls_to_join ON calls (first_fingerprint, requested_at) WHERE length(conversation_id) = 0;

-- Who reviewed which call, and its latest revision that they saw.
CREATE TABLE call_reviewers (
    reviewer     TEXT NOT NULL,
    requested_at BIGINT NOT NULL,
    id           TEXT NOT NULL,
    reviewed     INTEGER NOT NULL,
    PRIMARY KEY (reviewer, requested_at, id)
);

-- The rolling totals that a call belongs to.
CREATE TABLE tallies (
    call_id      TEXT NOT NULL,
    per          TEXT NOT NULL,
    key          TEXT NOT NULL,
    requested_at BIGINT NOT NULL,
    PRIMARY KEY (call_id, per)
);
CREATE INDEX tallies_in_window ON tallies (key, requested_at);

CREATE TABLE stops (
    kind   TEXT NOT NULL CHECK (kind IN ('tool', 'agent')),
    name   TEXT NOT NULL,
    actor  TEXT NOT NULL,
    reason TEXT NOT NULL,
    at     BIGINT NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE TABLE idempotency_keys (
    key            TEXT PRIMARY KEY, -- hash of user, operation and header
    request_sha256 TEXT NOT NULL,
    record_id      TEXT NOT NULL
);
