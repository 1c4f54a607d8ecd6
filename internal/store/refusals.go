package store

import (
	"context"

	"countersign/internal/approval"
)

// OwnersOf returns whose a call or a run is, as a call with only Requester, Via and ConversationID.
// It returns ErrNotFound for one that was erased.
func (q Queries) OwnersOf(ctx context.Context, id string) (approval.Call, error) {
	return one(ctx, q, func(c *approval.Call) []any { return []any{&c.Requester, &c.Via, &c.ConversationID} }, `
		SELECT requester, via, conversation_id FROM calls WHERE id = $1 AND requester <> $2
		UNION ALL SELECT requester, via, conversation_id FROM runs WHERE id = $1`, id, approval.Erased)
}
