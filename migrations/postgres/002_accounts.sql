-- +goose Up

CREATE TABLE users (
    email      TEXT PRIMARY KEY, -- lower case
    name       TEXT NOT NULL,
    roles      TEXT, -- JSON array
    disabled   BOOLEAN NOT NULL DEFAULT FALSE,
    email_off  BOOLEAN NOT NULL DEFAULT FALSE, -- wants no notifications by email
    created_at BIGINT NOT NULL
);
