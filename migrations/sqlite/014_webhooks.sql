-- +goose Up

-- A run as it was when it completed or failed, for its webhook. A retry changes the run, and its calls may change later.
CREATE TABLE run_finishes (
    id            TEXT PRIMARY KEY,
    run_id        TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    at            BIGINT NOT NULL,
    run           TEXT NOT NULL, -- JSON
    calls_omitted INTEGER NOT NULL
);
CREATE INDEX run_finishes_of_run ON run_finishes (run_id);
CREATE INDEX run_finishes_by_age ON run_finishes (at);
