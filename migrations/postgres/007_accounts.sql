-- +goose Up

ALTER TABLE links ADD COLUMN reset BOOLEAN NOT NULL DEFAULT FALSE; -- it replaces a forgotten password
ALTER TABLE users ADD COLUMN disabled_at BIGINT;
