-- +goose Up

ALTER TABLE notices ADD COLUMN event TEXT NOT NULL DEFAULT ''; -- the key of a loan's event; call_id is then empty
ALTER TABLE notices DROP CONSTRAINT notices_kind_check;
ALTER TABLE notices ADD CONSTRAINT notices_kind_check CHECK (kind IN ('waiting', 'reminder', 'decided', 'comment', 'loan', 'stranded'));
