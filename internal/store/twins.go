package store

import (
	"context"
	"strings"
	"time"

	"countersign/internal/approval"
)

// inDoubt is the calls, as twin, that may have run: $1 is the time. Its first line is the condition of two indexes.
const inDoubt = `(twin.outcome IN ('unknown', 'running', 'accepted') OR twin.corrected_by <> '')
	AND twin.outcome <> 'succeeded'
	AND (twin.outcome <> 'running' OR twin.attempts > twin.refusals + 1 OR twin.attempts > twin.refusals AND twin.deadline <= $1)`

// twinOf returns an expression for "id outcome" of a call's twin in doubt, or the empty text. The
// call is given by expressions for its id, and the fingerprints of its arguments and of what it sends.
func twinOf(id, whole, sent string) string {
	search := `(SELECT min(twin.id || ' ' || twin.outcome) FROM calls twin WHERE ` + inDoubt + ` AND twin.id <> ` + id + ` AND `
	return `coalesce(` + search + `twin.fingerprint = ` + whole + `), ` +
		search + `twin.sent_fingerprint <> '' AND twin.sent_fingerprint = ` + opaque(sent) + `), '')`
}

func readTwin(text string) approval.Twin {
	id, outcome, _ := strings.Cut(text, " ")
	return approval.Twin{ID: id, Outcome: approval.Outcome(outcome)}
}

// TwinInDoubt returns an identical call that may have run, if there is one.
func (q Queries) TwinInDoubt(ctx context.Context, c approval.Call, now time.Time) (approval.Twin, error) {
	var twin string
	err := q.reading("calls").get(ctx, &twin, `SELECT `+twinOf("$2", "$3", "$4"), at(now), c.ID, c.Fingerprint(c.Arguments), c.SentFingerprint)
	return readTwin(twin), err
}

// TwinsInDoubt is TwinInDoubt for stored calls, by their ids.
func (q Queries) TwinsInDoubt(ctx context.Context, ids []string, now time.Time) (map[string]approval.Twin, error) {
	twins := map[string]approval.Twin{}
	err := each(ctx, q, func(pair *[2]string) []any { return []any{&pair[0], &pair[1]} },
		func(pair [2]string) error { twins[pair[0]] = readTwin(pair[1]); return nil },
		`SELECT id, `+twinOf("c.id", "c.fingerprint", "c.sent_fingerprint")+` FROM `+q.callsWithIDs("$2"),
		at(now), asJSON{ids})
	return twins, err
}

// CallToJoin returns the latest call from outside that was first proposed as c is now, and has
// not ended or, if it was held, ended after the given time. One corrected to failed is left for a reviewer to hear of.
func (q Queries) CallToJoin(ctx context.Context, c approval.Call, heldEndedAfter time.Time) (approval.Call, error) {
	return one(ctx, q, callFields, `
		SELECT `+callColumns+` FROM calls
		WHERE length(conversation_id) = 0 AND first_fingerprint = $1 AND via = $2
			AND (finished_at IS NULL OR verdict IN ('confirm', 'review') AND finished_at > $3)
			AND (corrected_by = '' OR outcome <> 'failed')
		ORDER BY requested_at DESC LIMIT 1`, c.Fingerprint(c.Arguments), c.Via, at(heldEndedAfter))
}
