-- +goose Up

-- What the tallies of a key come to over a span of time, kept so that a total need not read each.
-- A span's length is a power of two, and its end a multiple of that. Any row may be deleted.
CREATE TABLE tally_sums (
    key     TEXT NOT NULL,
    ends_at INTEGER NOT NULL, -- the first instant after the span
    length  INTEGER NOT NULL,
    shares  TEXT NOT NULL, -- JSON
    latest  TEXT NOT NULL, -- JSON
    PRIMARY KEY (key, ends_at, length)
);

-- Triggers delete the sums that a change makes wrong, as on PostgreSQL. The view has no rows:
-- an insert into it stands for a call of a function, which SQLite lacks.
CREATE VIEW tally_sums_forget (key, judged_at) AS SELECT '', 0 WHERE FALSE;

-- +goose StatementBegin
CREATE TRIGGER tally_sums_forgotten INSTEAD OF INSERT ON tally_sums_forget
WHEN EXISTS (SELECT 1 FROM tally_sums WHERE key = NEW.key AND ends_at > NEW.judged_at)
BEGIN
    DELETE FROM tally_sums WHERE key = NEW.key AND ends_at - length <= NEW.judged_at AND ends_at IN (
        WITH RECURSIVE bits (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM bits WHERE n < 62)
        SELECT (NEW.judged_at | ((1 << n) - 1)) + 1 FROM bits);
END;

CREATE TRIGGER tallies_added AFTER INSERT ON tallies
BEGIN INSERT INTO tally_sums_forget VALUES (NEW.key, NEW.judged_at); END;
CREATE TRIGGER tallies_changed AFTER UPDATE ON tallies
BEGIN INSERT INTO tally_sums_forget VALUES (OLD.key, OLD.judged_at), (NEW.key, NEW.judged_at); END;
CREATE TRIGGER tallies_removed AFTER DELETE ON tallies
BEGIN INSERT INTO tally_sums_forget VALUES (OLD.key, OLD.judged_at); END;

CREATE TRIGGER calls_count_anew AFTER UPDATE OF outcome, team, currency ON calls
WHEN (OLD.outcome IN ('failed', 'not_run')) <> (NEW.outcome IN ('failed', 'not_run')) OR OLD.team <> NEW.team OR OLD.currency <> NEW.currency
BEGIN INSERT INTO tally_sums_forget SELECT key, judged_at FROM tallies WHERE call_id = NEW.id; END;
-- +goose StatementEnd

-- For the agents that have calls in each view of the inbox. A call that is allowed and succeeds enters none.
CREATE INDEX calls_pending_of_agent ON calls (agent) WHERE decision = 'pending';
CREATE INDEX calls_decided_of_agent ON calls (agent) WHERE decision IN ('approved', 'edited', 'rejected', 'expired', 'withdrawn');
CREATE INDEX calls_failed_of_agent ON calls (agent) WHERE decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run');
