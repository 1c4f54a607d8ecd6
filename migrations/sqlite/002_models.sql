-- +goose Up

-- Costs are billionths of the operator's currency. Days count from 1970, in UTC.

ALTER TABLE runs ADD COLUMN cost BIGINT; -- NULL without a price
ALTER TABLE runs ADD COLUMN retries INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_at_work ON runs (requester, status, created_at) WHERE status IN ('queued', 'running');

-- An agent's day is the sum of its shards.
CREATE TABLE agent_costs (
    day   BIGINT NOT NULL,
    agent TEXT NOT NULL,
    shard INTEGER NOT NULL,
    cost  BIGINT NOT NULL,
    PRIMARY KEY (day, agent, shard)
);

-- Only a requester's latest day is kept, for their budget.
CREATE TABLE requester_costs (
    requester TEXT NOT NULL,
    agent     TEXT NOT NULL,
    day       BIGINT NOT NULL,
    cost      BIGINT NOT NULL,
    PRIMARY KEY (requester, agent)
);
