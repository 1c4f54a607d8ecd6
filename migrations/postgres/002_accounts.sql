-- +goose Up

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
