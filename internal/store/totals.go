package store

import (
	"context"
	"time"

	"countersign/internal/approval"
)

// counted are the calls that ran, may have run or still may. The trigger calls_count_anew names the other outcomes.
const counted = `outcome IN ('waiting', 'running', 'accepted', 'succeeded', 'unknown')`

// The table tallies has a row for each call in each total. It keeps its name,
// so that servers of the first release go on working during an upgrade.

// Filing is how a tool's calls enter one kind of total.
type Filing struct {
	Tool     string
	Per      string // the expression that gives the key
	Argument string // that is the amount
}

// AddToTotal files a call under a key, in place of any filing that is not of a later edit.
// It is there once, also when a variable lets another spelling of Per give the same key.
func (tx *Tx) AddToTotal(ctx context.Context, call approval.Call, f Filing, key string, judged time.Time) error {
	return tx.later(ctx, "tallies", `
		INSERT INTO tallies AS t (call_id, amount, per, argument, key, judged_at)
		SELECT $1, $2, $3, $4, $5, CAST($6 AS BIGINT)
		WHERE NOT EXISTS (SELECT 1 FROM tallies WHERE call_id = $1 AND per <> $3 AND `+opaque("key")+` = $5)
		ON CONFLICT (call_id, per) DO UPDATE SET key = excluded.key, amount = excluded.amount, argument = excluded.argument
		WHERE t.judged_at <= excluded.judged_at AND (t.key, t.amount, t.argument) <> (excluded.key, excluded.amount, excluded.argument)`,
		call.ID, call.Amount, f.Per, f.Argument, key, at(judged))
}

// RemoveFromTotals takes a call out of all totals.
func (tx *Tx) RemoveFromTotals(ctx context.Context, callID string) error {
	return tx.later(ctx, "tallies", `DELETE FROM tallies WHERE call_id = $1`, callID)
}

// Unfiled returns the next counted calls after a given one, oldest first, that lack the filing. An erased one is in no total.
func (q Queries) Unfiled(ctx context.Context, f Filing, after approval.Call, limit int) ([]approval.Call, error) {
	return all(AllowLong(ctx), q, callFields, `
		SELECT `+callColumns+` FROM calls
		WHERE tool = $1 AND (requested_at, id) > ($2, $3) AND `+counted+` AND requester <> '`+approval.Erased+`'
			AND NOT EXISTS (SELECT 1 FROM tallies t WHERE call_id = calls.id AND per = $4 AND argument = $5)
		ORDER BY requested_at, id LIMIT $6`, f.Tool, at(after.RequestedAt), after.ID, f.Per, f.Argument, limit)
}

// CallsAfter returns the next calls after a given one, oldest first.
func (q Queries) CallsAfter(ctx context.Context, after approval.Call, limit int) ([]approval.Call, error) {
	return all(ctx, q, callFields, `
		SELECT `+callColumns+` FROM calls WHERE (requested_at, id) > ($1, $2) ORDER BY requested_at, id LIMIT $3`,
		after.RequestedAt.UnixMicro(), after.ID, limit)
}

// ToolsCalled returns the name of every tool that has a call, by stepping
// through the index rather than the calls.
func (q Queries) ToolsCalled(ctx context.Context) ([]string, error) {
	var names []string
	err := q.list(ctx, &names, `
		WITH RECURSIVE names (tool) AS (
			SELECT min(tool) FROM calls
			UNION ALL
			SELECT (SELECT min(tool) FROM calls WHERE tool > names.tool) FROM names WHERE tool IS NOT NULL)
		SELECT tool FROM names WHERE tool IS NOT NULL`)
	return names, err
}
