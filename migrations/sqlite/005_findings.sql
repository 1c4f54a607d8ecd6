-- +goose Up

ALTER TABLE calls ADD COLUMN findings TEXT; -- JSON

-- The columns after id let a search pass over calls without reading their rows.
CREATE INDEX calls_failed ON calls (finished_at, id, agent, tool, countable, requester, via)
    WHERE decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run');
