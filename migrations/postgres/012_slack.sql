-- +goose Up

ALTER TABLE users ADD COLUMN slack_off BOOLEAN NOT NULL DEFAULT FALSE; -- wants no direct messages in Slack
