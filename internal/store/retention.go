package store

import (
	"context"
	"math"
	"time"

	"countersign/internal/approval"
)

// AgeCursor is how far a walk through what is old has come. The zero value is its start.
type AgeCursor struct {
	at   int64
	id   string
	Done bool
}

// agePage is how many rows one step of such a walk reads.
const agePage = 1000

type agedRow struct {
	AgeCursor
	found string // empty for a row that is passed over
}

// olderThan runs a query that takes the cursor, the time and the limit.
func (q Queries) olderThan(ctx context.Context, before time.Time, after AgeCursor, query string) (ids []string, next AgeCursor, err error) {
	if after.id == "" {
		after.at = math.MinInt64
	}
	rows, err := all(ctx, q, func(r *agedRow) []any { return []any{&r.at, &r.id, &r.found} }, query, after.at, after.id, before.UnixMicro(), agePage)
	for _, r := range rows {
		if next = r.AgeCursor; r.found != "" {
			ids = append(ids, r.found)
		}
	}
	next.Done = len(rows) < agePage
	return ids, next, err
}

// OldConversations returns the next few of those that had neither news nor a message since a time, oldest first.
func (q Queries) OldConversations(ctx context.Context, before time.Time, after AgeCursor) ([]string, AgeCursor, error) {
	return q.olderThan(ctx, before, after, `
		SELECT created_at, id, CASE WHEN updated_at < $3 THEN id ELSE '' END FROM conversations
		WHERE (created_at, id) > ($1, $2) AND created_at < $3 ORDER BY created_at, id LIMIT $4`)
}

// OldCalls returns the next few of those that were proposed before a time and are not erased, oldest first.
// It goes by the log's contents, which an erasure deletes, so it never passes an erased call and needs no index on calls.
func (q Queries) OldCalls(ctx context.Context, before time.Time, after AgeCursor) ([]string, AgeCursor, error) {
	return q.olderThan(ctx, before, after, `
		SELECT c.logged_at, c.sha256, coalesce((
			SELECT p.call_id FROM audit_events p WHERE p.type = 'call.proposed' AND p.at = c.logged_at AND p.content_sha256 = c.sha256 LIMIT 1), '')
		FROM audit_contents c
		WHERE (c.logged_at, c.sha256) > ($1, $2) AND c.logged_at < $3 ORDER BY c.logged_at, c.sha256 LIMIT $4`)
}

// ConversationTouched reports whether a conversation has had news, a run or a message since a time.
func (q Queries) ConversationTouched(ctx context.Context, id string, since time.Time) (yes bool, err error) {
	err = q.get(ctx, &yes, `
		SELECT EXISTS (SELECT 1 FROM conversations WHERE id = $1 AND updated_at >= $2)
			OR EXISTS (SELECT 1 FROM runs WHERE conversation_id = $1 AND created_at >= $2)
			OR EXISTS (SELECT 1 FROM messages WHERE conversation_id = $1 AND created_at >= $2)`, id, since.UnixMicro())
	return yes, err
}

// AgedCall is what decides whether an old call may be erased.
type AgedCall struct {
	ID, Tool    string
	Outcome     approval.Outcome
	RequestedAt time.Time
	JudgedAt    time.Time // as its totals have it; zero if it is in none
	Touched     bool      // a refused attempt is no touch, or anyone could keep a call for ever
	Open        bool
	InDoubt     bool // an identical call is sent to review because of it
	Standing    bool // a standing approval in force was given with it, or let it through
}

// AgedCalls returns the calls of a conversation.
func (q Queries) AgedCalls(ctx context.Context, conversationID string, since, now time.Time) ([]AgedCall, error) {
	return q.agedCalls(ctx, inConversation, conversationID, since, now)
}

// AgedOutsideCall returns the call, unless it is erased or belongs to a conversation.
func (q Queries) AgedOutsideCall(ctx context.Context, id string, since, now time.Time) ([]AgedCall, error) {
	return q.agedCalls(ctx, `id = $1 AND conversation_id || '' = '' AND requester <> '`+approval.Erased+`'`, id, since, now)
}

func (q Queries) agedCalls(ctx context.Context, where, id string, since, now time.Time) ([]AgedCall, error) {
	fields := func(c *AgedCall) []any {
		return []any{&c.ID, &c.Tool, &c.Outcome, micros{&c.RequestedAt}, micros{&c.JudgedAt}, &c.Touched, &c.Open, &c.InDoubt, &c.Standing}
	}
	return all(ctx, q, fields, `
		SELECT id, tool, outcome, requested_at, (SELECT max(judged_at + 0) FROM tallies WHERE call_id = calls.id),
			EXISTS (SELECT 1 FROM audit_events e WHERE e.call_id = calls.id AND e.decision <> '' AND e.at + 0 >= $2),
			`+openCall+`, corrected_by <> '' AND outcome <> 'succeeded',
			EXISTS (SELECT 1 FROM standing_approvals s WHERE s.requester = calls.requester
				AND (s.call_id = calls.id OR s.id = calls.standing) AND s.ended_at IS NULL AND s.ends_at + 0 > $3)
		FROM calls WHERE `+where, id, since.UnixMicro(), at(now))
}

// Waiting is when the first and the last of a total's waiting calls were judged.
type Waiting struct{ First, Last time.Time }

// WaitingInTotals returns, by key, the totals that have calls which wait and were judged before a time.
func (q Queries) WaitingInTotals(ctx context.Context, before time.Time) (map[string]Waiting, error) {
	type row struct {
		key string
		Waiting
	}
	byKey := map[string]Waiting{}
	err := each(AllowLong(ctx), q, func(r *row) []any { return []any{&r.key, micros{&r.First}, micros{&r.Last}} },
		func(r row) error { byKey[r.key] = r.Waiting; return nil }, `
		SELECT t.key, min(t.judged_at), max(t.judged_at) FROM tallies t
		WHERE t.judged_at < $1 AND (SELECT outcome FROM calls WHERE id = t.call_id) = 'waiting' GROUP BY t.key`, before.UnixMicro())
	return byKey, err
}

// TotalKeys returns the keys of the totals that a call is in.
func (q Queries) TotalKeys(ctx context.Context, callID string) (keys []string, err error) {
	err = q.list(ctx, &keys, `SELECT key FROM tallies WHERE call_id = $1`, callID)
	return keys, err
}

// DeleteOldStanding deletes standing approvals that are over, and returns how many: those that
// ended before a time, and those whose row would say whose an erased call was.
func (db *DB) DeleteOldStanding(ctx context.Context, before time.Time) (int, error) {
	return db.deleteInBatches(ctx, `
		DELETE FROM standing_approvals WHERE id IN (
			SELECT id FROM standing_approvals s WHERE given_at < $2 AND NOT (`+standingOpen+`) AND (coalesce(ended_at, ends_at) < $2
				OR EXISTS (SELECT 1 FROM calls WHERE id = s.call_id AND requester || '' = $3)
				OR EXISTS (SELECT 1 FROM calls WHERE standing <> '' AND standing = s.id AND requester || '' = $3))
			LIMIT $4)`, at(db.Now()), before.UnixMicro(), approval.Erased)
}
