-- +goose Up

ALTER TABLE conversations ADD COLUMN unseen BOOLEAN NOT NULL DEFAULT FALSE; -- it has news that its requester has not looked at

CREATE INDEX runs_open ON runs (conversation_id, seq)
    WHERE status IN ('queued', 'running', 'paused') OR (status = 'dismissed' AND open_step > 0);
