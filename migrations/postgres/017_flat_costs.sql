-- +goose Up

-- What the tallies of a key come to over a span of time, kept so that a total need not read each.
-- A span's length is a power of two, and its end a multiple of that. Any row may be deleted.
CREATE TABLE tally_sums (
    key     TEXT COLLATE "C" NOT NULL,
    ends_at BIGINT NOT NULL, -- the first instant after the span
    length  BIGINT NOT NULL,
    shares  TEXT NOT NULL, -- JSON
    latest  TEXT NOT NULL, -- JSON
    PRIMARY KEY (key, ends_at, length)
);

-- Triggers delete the sums that a change makes wrong, since older servers change calls too during an upgrade.
-- They share a lock of the key or the tool. Whoever adds sums holds both alone, from before reading the
-- tallies, and so neither misses a change nor is missed by one. Keys share 1,024 locks, as an erasure takes many.

-- +goose StatementBegin
CREATE FUNCTION tally_sums_try_lock(tool TEXT, key TEXT) RETURNS BOOLEAN LANGUAGE sql AS $$
    SELECT CASE WHEN pg_try_advisory_xact_lock(1, hashtext(tool)) THEN pg_try_advisory_xact_lock(2, hashtext(key) & 1023) ELSE FALSE END $$;

CREATE FUNCTION tally_sums_forget(tally tallies) RETURNS VOID LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(2, hashtext(tally.key) & 1023);
    IF EXISTS (SELECT 1 FROM tally_sums WHERE key = tally.key AND ends_at > tally.judged_at) THEN
        DELETE FROM tally_sums WHERE key = tally.key AND ends_at - length <= tally.judged_at
            AND ends_at = ANY (ARRAY(SELECT (tally.judged_at | ((1::BIGINT << n) - 1)) + 1 FROM generate_series(0, 62) n));
    END IF;
END $$;

CREATE FUNCTION tally_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP <> 'INSERT' THEN PERFORM tally_sums_forget(OLD); END IF;
    IF TG_OP <> 'DELETE' THEN PERFORM tally_sums_forget(NEW); END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION call_counts_anew() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1, hashtext(NEW.tool)); -- for a tally that is not committed yet
    PERFORM tally_sums_forget(t) FROM tallies t WHERE call_id = NEW.id;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER calls_count_anew AFTER UPDATE ON calls FOR EACH ROW
WHEN ((OLD.outcome IN ('failed', 'not_run')) <> (NEW.outcome IN ('failed', 'not_run')) OR OLD.team <> NEW.team OR OLD.currency <> NEW.currency)
EXECUTE FUNCTION call_counts_anew();
CREATE TRIGGER tallies_changed AFTER INSERT OR UPDATE OR DELETE ON tallies FOR EACH ROW EXECUTE FUNCTION tally_changed();

-- For the agents that have calls in each view of the inbox. A call that is allowed and succeeds enters none.
CREATE INDEX calls_pending_of_agent ON calls (agent) WHERE decision = 'pending';
CREATE INDEX calls_decided_of_agent ON calls (agent) WHERE decision IN ('approved', 'edited', 'rejected', 'expired', 'withdrawn');
CREATE INDEX calls_failed_of_agent ON calls (agent) WHERE decision IN ('allowed', 'approved', 'edited') AND outcome IN ('failed', 'not_run');
