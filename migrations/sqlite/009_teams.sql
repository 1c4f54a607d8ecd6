-- +goose Up

ALTER TABLE calls ADD COLUMN team TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN comments TEXT; -- JSON
ALTER TABLE calls ADD COLUMN escalated_at BIGINT;
ALTER TABLE calls ADD COLUMN escalated_to TEXT; -- JSON
ALTER TABLE calls ADD COLUMN escalates_at BIGINT;
ALTER TABLE calls ADD COLUMN stranded BOOLEAN NOT NULL DEFAULT FALSE; -- no enabled person can approve it
-- These two are derived from reviews and findings, for searching.
ALTER TABLE calls ADD COLUMN standing TEXT NOT NULL DEFAULT ''; -- the approval that let it through
ALTER TABLE calls ADD COLUMN by_loan BOOLEAN NOT NULL DEFAULT FALSE;

-- The columns after id let a search pass over calls without reading their rows.
CREATE INDEX calls_of_team ON calls (team, requested_at, id, tool) WHERE team <> '';
CREATE INDEX calls_pending_of_team ON calls (team, due_at, id, agent, tool, countable) WHERE decision = 'pending' AND team <> '';
CREATE INDEX calls_decided_of_team ON calls (team, decided_at, id, tool)
    WHERE decision IN ('approved', 'edited', 'rejected', 'expired', 'withdrawn') AND team <> '';
CREATE INDEX calls_failed_of_team ON calls (team, finished_at, id, agent, tool, countable)
    WHERE decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run') AND team <> '';
CREATE INDEX calls_unknown_of_team ON calls (team, requested_at, id) WHERE outcome = 'unknown' AND team <> '';
CREATE INDEX calls_accepted_of_team ON calls (team, requested_at, id) WHERE outcome = 'accepted' AND team <> '';
DROP INDEX calls_pending_of_tool;
CREATE INDEX calls_pending_of_tool ON calls (tool, due_at, id, agent, countable, team) WHERE decision = 'pending';
DROP INDEX calls_decided_of_tool;
CREATE INDEX calls_decided_of_tool ON calls (tool, decided_at, id, team)
    WHERE decision IN ('approved', 'edited', 'rejected', 'expired', 'withdrawn');
DROP INDEX calls_failed_of_tool;
CREATE INDEX calls_failed_of_tool ON calls (tool, finished_at, id, agent, countable, team)
    WHERE decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run');

CREATE INDEX calls_teams_and_tools ON calls (team, tool) WHERE team <> ''; -- for the teams that a filter offers
CREATE INDEX calls_stranded ON calls (requested_at, id) WHERE stranded AND decision = 'pending';
CREATE INDEX calls_under_standing ON calls (requested_at, id) WHERE standing <> '';
CREATE INDEX calls_of_standing ON calls (standing, requested_at, id) WHERE standing <> '';
CREATE INDEX calls_by_loan ON calls (requested_at, id) WHERE by_loan;

-- A standing approval decides at once, and that is no haste.
DROP INDEX calls_hasty;
CREATE INDEX calls_hasty ON calls (requested_at, id)
    WHERE hasty OR decision = 'approved' AND verdict = 'review' AND standing = '' AND decided_at - requested_at < 10000000;

CREATE INDEX users_by_roles ON users (roles, email) WHERE NOT disabled;

CREATE TABLE loans (
    id        TEXT PRIMARY KEY,
    lender    TEXT NOT NULL REFERENCES users (email) ON DELETE CASCADE,
    borrower  TEXT NOT NULL REFERENCES users (email) ON DELETE CASCADE,
    starts_at BIGINT NOT NULL,
    ends_at   BIGINT NOT NULL,
    roles     TEXT NOT NULL, -- JSON array
    ended_at  BIGINT, -- if it was ended early
    CHECK (lender <> borrower AND starts_at < ends_at)
);
CREATE INDEX loans_of_borrower ON loans (borrower, ends_at) WHERE ended_at IS NULL;
CREATE INDEX loans_open ON loans (ends_at) WHERE ended_at IS NULL;

-- What it shares with calls has the same name, so that one filter serves both.
CREATE TABLE standing_approvals (
    id              TEXT PRIMARY KEY,
    giver           TEXT NOT NULL,
    call_id         TEXT NOT NULL,
    given_at        BIGINT NOT NULL,
    ends_at         BIGINT NOT NULL,
    up_to           TEXT NOT NULL,
    uses            INTEGER NOT NULL,
    uses_left       INTEGER NOT NULL CHECK (uses_left BETWEEN 0 AND uses),
    ended_at        BIGINT, -- if it was ended early
    rule            TEXT NOT NULL,
    reviewer_roles  TEXT,
    agent           TEXT NOT NULL,
    tool            TEXT NOT NULL,
    team            TEXT NOT NULL,
    currency        TEXT NOT NULL,
    minor_units     BOOLEAN NOT NULL,
    decimals        INTEGER,
    currency_varies BOOLEAN NOT NULL,
    requester       TEXT NOT NULL,
    via             TEXT NOT NULL,
    per             TEXT NOT NULL,
    per_value       TEXT NOT NULL,
    key             TEXT NOT NULL,
    version         TEXT NOT NULL,
    countable       NUMERIC -- up_to
);
CREATE INDEX standing_of_key ON standing_approvals (key, ends_at) WHERE ended_at IS NULL;
CREATE INDEX standing_open ON standing_approvals (ends_at) WHERE ended_at IS NULL;
CREATE INDEX standing_of_requester ON standing_approvals (requester);
