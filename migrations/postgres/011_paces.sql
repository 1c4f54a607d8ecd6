-- +goose Up

-- When a destination of notifications takes its next request, from any replica.
CREATE TABLE paces (
    destination TEXT PRIMARY KEY,
    free_at     BIGINT NOT NULL
);
