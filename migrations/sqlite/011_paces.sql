-- +goose Up

-- When a destination of notifications takes its next request, from any replica.
CREATE TABLE paces (
    destination TEXT PRIMARY KEY,
    free_at     BIGINT NOT NULL
);

-- News that is yet to be posted in a Slack channel.
CREATE TABLE channel_news (
    event       TEXT PRIMARY KEY, -- the key of the audit event
    channel     TEXT NOT NULL,    -- a hash of the URL
    call_id     TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    failed      BOOLEAN NOT NULL DEFAULT FALSE,
    taken_by    BIGINT NOT NULL DEFAULT 0, -- the job that last tried to post it
    taken_until BIGINT                     -- set while that job is at it
);
CREATE INDEX channel_news_in_order ON channel_news (channel, created_at);
CREATE INDEX channel_news_fresh ON channel_news (channel) WHERE NOT failed;
CREATE INDEX channel_news_failed ON channel_news (created_at) WHERE failed;
