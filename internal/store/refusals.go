package store

import (
	"context"
	"math"

	"countersign/internal/approval"
)

// Refusals walks the refused attempts to decide one call.
func (q Queries) Refusals(ctx context.Context, callID string) Records {
	return walk(ctx, q, recordFields, itself, func(last *approval.Record) (string, params) {
		args := params{callID, int64(math.MinInt64), approval.EventRefused}
		if last != nil {
			args[1] = last.ID
		}
		return `
			SELECT ` + recordColumns + ` FROM audit_events e` + withContent + `
			WHERE e.call_id = $1 AND e.id + 0 > $2 AND e.type || '' = $3 ORDER BY e.id + 0`, args
	})
}

// OwnersOf returns whose a call or a run is, as a call with only Requester, Via and ConversationID.
// It returns ErrNotFound for one that was erased.
func (q Queries) OwnersOf(ctx context.Context, id string) (approval.Call, error) {
	return one(ctx, q, func(c *approval.Call) []any { return []any{&c.Requester, &c.Via, &c.ConversationID} }, `
		SELECT requester, via, conversation_id FROM calls WHERE id = $1 AND requester <> $2
		UNION ALL SELECT requester, via, conversation_id FROM runs WHERE id = $1`, id, approval.Erased)
}
