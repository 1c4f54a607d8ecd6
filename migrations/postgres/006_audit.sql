-- +goose Up

-- A reviewer approved or edited it within ten seconds of the request.
ALTER TABLE calls ADD COLUMN hasty BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE calls SET hasty = TRUE WHERE id IN (
    SELECT c.id FROM audit_events e JOIN calls c ON c.id = e.call_id
    WHERE e.type = 'call.reviewed' AND e.reviewer <> '' AND e.decision <> 'rejected' AND e.at - c.requested_at < 10000000);
-- Without statistics the planner expects it of every second call. With those of an empty
-- table it would plan every statement as a scan, and keep the plans while the table fills.
-- +goose StatementBegin
DO $$ BEGIN IF EXISTS (SELECT FROM calls OFFSET 1000) THEN ANALYZE calls (hasty); END IF; END $$;
-- +goose StatementEnd

DROP INDEX calls_edited;
CREATE INDEX calls_edited ON calls (requested_at, id) WHERE revision > 1;
-- The second part is for servers of the first release, which do not set hasty during an upgrade.
DROP INDEX calls_hasty;
CREATE INDEX calls_hasty ON calls (requested_at, id)
    WHERE hasty OR decision = 'approved' AND verdict = 'review' AND decided_at - requested_at < 10000000;

-- How many of the calls their own requester decided. The columns in_10 to in_86400 leave those out.
ALTER TABLE daily_decisions ADD COLUMN own BIGINT NOT NULL DEFAULT 0;

-- Count the held calls again, each under the rule that held it and not the one that an edit moved it to.
DELETE FROM daily_decisions WHERE decision IN ('approved', 'edited', 'rejected', 'expired', 'withdrawn');
INSERT INTO daily_decisions (day, rule, decision, calls, own, in_10, in_60, in_600, in_3600, in_14400, in_86400)
SELECT asked / 86400000000, rule, decision, count(*), count(*) FILTER (WHERE own),
    count(*) FILTER (WHERE wait < 10), count(*) FILTER (WHERE wait < 60), count(*) FILTER (WHERE wait < 600),
    count(*) FILTER (WHERE wait < 3600), count(*) FILTER (WHERE wait < 14400), count(*) FILTER (WHERE wait < 86400)
FROM (
    SELECT p.at AS asked, p.rule, e.decision, e.type = 'call.reviewed' AND e.reviewer = '' AS own,
        CASE WHEN e.reviewer <> '' THEN (e.at - p.at) / 1000000 END AS wait
    FROM audit_events e JOIN audit_events p ON p.call_id = e.call_id AND p.type || '' = 'call.proposed'
    WHERE e.seq + 0 >= 0 AND (e.type = 'call.reviewed' AND e.decision <> 'pending' OR e.decision IN ('expired', 'withdrawn'))
) ended GROUP BY 1, 2, 3;
