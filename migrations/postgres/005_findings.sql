-- +goose Up

ALTER TABLE calls ADD COLUMN findings TEXT; -- JSON

-- The columns after id let a search pass over calls without reading their rows.
CREATE INDEX calls_failed ON calls (finished_at, id, agent, tool, countable)
    WHERE decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run');
CREATE INDEX calls_failed_of_tool ON calls (tool, finished_at, id, agent, countable)
    WHERE decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run');
CREATE INDEX calls_failed_of_requester ON calls (requester, finished_at, id)
    WHERE decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run');
CREATE INDEX calls_failed_of_via ON calls (via, finished_at, id)
    WHERE decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run') AND via <> '';
