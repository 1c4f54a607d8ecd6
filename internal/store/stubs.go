package store

import (
	"context"
	"slices"

	"countersign/internal/approval"
)

// Stub stands for a record and says how large it is, so that a long list can
// be read a few records at a time. Neither database reads a text to measure it.
type Stub struct {
	ID   string // empty for a message
	Key  int64  // what the list is sorted by
	Size int    // of its long texts, in bytes

	RunID         string // a call's or a message's run, or the one that a run continues
	Held, Pending bool   // of a call
}

// IsCallOf reports whether the run proposed the call or, as a continuation, took it over.
func (s Stub) IsCallOf(run approval.Run) bool {
	return s.RunID == run.ID || s.RunID == run.ResumedFrom && s.Held
}

func stubFields(s *Stub) []any { return []any{&s.ID, &s.Key, &s.Size, &s.RunID, &s.Held, &s.Pending} }

func callStubsBy(key string) string { return stubsBy(key) + `calls ` }

// stubsBy is a query for the stubs of calls, up to its table.
func stubsBy(key string) string {
	return `SELECT id, ` + key + `,
		octet_length(arguments) + octet_length(original_arguments) + octet_length(result) + octet_length(context) +
			coalesce(octet_length(metadata), 0) + coalesce(octet_length(facts), 0) + coalesce(octet_length(reviews), 0) +
			coalesce(octet_length(comments), 0),
		run_id, verdict IN ('confirm', 'review') AND standing = '', decision = 'pending' FROM `
}

// CallStubs is Briefs in stubs. next is empty on the last page.
func (q Queries) CallStubs(ctx context.Context, r approval.Reader, f approval.CallFilter) (stubs []Stub, next string, err error) {
	var args params
	ids, err := q.matchingIDs(ctx, r, f, f.Limit+1, &args)
	if err != nil || ids == "" {
		return nil, "", err
	}
	order := orderOf(f.View)
	stubs, err = all(ctx, q, stubFields, callStubsBy(order.column)+`WHERE id IN (`+ids+`)`+order.by(), args...)
	if len(stubs) > f.Limit {
		last := stubs[f.Limit-1]
		return stubs[:f.Limit], cursor(last.Key, last.ID), err
	}
	return stubs, "", err
}

// RunCallStubs returns the calls that some runs of a conversation proposed, in call order.
func (q Queries) RunCallStubs(ctx context.Context, conversationID string, runIDs ...string) ([]Stub, error) {
	return all(ctx, q, stubFields, stubsBy("step")+q.callsOfRuns("$2")+` WHERE `+opaque("conversation_id")+` = $1 ORDER BY step, position`,
		conversationID, asJSON{runIDs})
}

// callsOfRuns returns, as the table c, the calls of the runs whose ids are in a JSON array.
func (q Queries) callsOfRuns(array string) string {
	ids := `(SELECT DISTINCT value FROM ` + q.textsOf(opaque(array)) + ` WHERE value <> '')`
	if q.IsSQLite() {
		return `(SELECT * FROM calls WHERE run_id <> '' AND run_id IN ` + ids + `) c`
	}
	// Asked for several runs at once, a young PostgreSQL database would keep a plan that reads the whole table.
	return ids + ` ids, LATERAL (SELECT * FROM calls WHERE run_id <> '' AND run_id = ids.value OFFSET 0) c`
}

// CallsOf returns the calls that still exist, in the order of their stubs.
func (q Queries) CallsOf(ctx context.Context, stubs []Stub) ([]approval.Call, error) {
	ids, position := make([]string, len(stubs)), map[string]int{}
	for i, s := range stubs {
		ids[i], position[s.ID] = s.ID, i
	}
	calls, err := all(ctx, q, callFields, `SELECT `+callColumns+` FROM `+q.callsWithIDs("$1"), asJSON{ids})
	slices.SortFunc(calls, func(a, b approval.Call) int { return position[a.ID] - position[b.ID] })
	return calls, err
}

// RunStubs returns a conversation's runs in order.
func (q Queries) RunStubs(ctx context.Context, conversationID string) ([]Stub, error) {
	return all(ctx, q, stubFields, `
		SELECT id, seq, octet_length(text), resumed_from, FALSE, FALSE FROM runs WHERE conversation_id = $1 ORDER BY seq`, conversationID)
}

// RunStubsBefore returns some of a conversation's runs before a place, the latest first.
func (q Queries) RunStubsBefore(ctx context.Context, conversationID string, before, limit int) ([]Stub, error) {
	return all(ctx, q, stubFields, `
		SELECT id, seq, octet_length(text), resumed_from, FALSE, FALSE FROM runs
		WHERE conversation_id = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3`, conversationID, before, limit)
}

// RunsOf returns a conversation's runs from the first stub to the last, without their calls.
func (q Queries) RunsOf(ctx context.Context, conversationID string, stubs []Stub) ([]approval.Run, error) {
	return all(ctx, q, runFields, `SELECT `+runColumns+` FROM runs WHERE conversation_id = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq`,
		conversationID, stubs[0].Key, stubs[len(stubs)-1].Key)
}

// spoken is the messages in which the user or the agent said something.
const spoken = `conversation_id = $1 AND speaker <> 'gate' AND octet_length(text) > 0`

// SpokenStubs returns, in order, the messages in which the user or the agent said something.
func (q Queries) SpokenStubs(ctx context.Context, conversationID string) ([]Stub, error) {
	return all(ctx, q, stubFields, `
		SELECT '', seq, octet_length(text), run_id, FALSE, FALSE FROM messages WHERE `+spoken+` ORDER BY seq`, conversationID)
}

// SpokenOf returns such messages from the first stub to the last, without their calls.
func (q Queries) SpokenOf(ctx context.Context, conversationID string, stubs []Stub) ([]approval.Message, error) {
	return all(ctx, q, messageFields, `
		SELECT seq, run_id, speaker, text, created_at, model, setup, NULL, NULL, NULL
		FROM messages WHERE `+spoken+` AND seq BETWEEN $2 AND $3 ORDER BY seq`, conversationID, stubs[0].Key, stubs[len(stubs)-1].Key)
}
