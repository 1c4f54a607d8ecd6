package engine

import (
	"context"
	"errors"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/store"
)

// Comment adds a question or an answer to a pending call, from its requester or someone who may review it.
func (e *Engine) Comment(ctx context.Context, a approval.Actor, callID, text, idempotencyKey string) (approval.Call, error) {
	seen, err := e.db.Brief(ctx, approval.Name(callID))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return approval.Call{}, err
	}
	scope, act := approval.ScopeDecide, authz.Review
	onlyAsks := !a.Has(approval.ScopeDecide) && !e.policy.Snapshot().Roles.Reviews(a) // so a wrong id is not blamed on the scope
	if seen.OwnedBy(a) || onlyAsks {
		scope, act = approval.ScopeUse, authz.Own
	}
	return e.changeCall(ctx, a, scope, act, callID, func(tx *Tx, a approval.Actor, c *approval.Call) error {
		text, err := remark("text", text)
		if err != nil {
			return err
		}
		request := Request{"comment", idempotencyKey, []string{c.ID, text}}
		_, err = tx.Once(ctx, a, request, func() (string, error) { return c.ID, tx.comment(ctx, a, c, text) })
		return err
	})
}

func (tx *Tx) comment(ctx context.Context, a approval.Actor, c *approval.Call, text string) error {
	if text == "" {
		return approval.Errorf(approval.BadRequest, "Write something first.").At("text")
	}
	if err := c.StillOpen(c.Revision, tx.Now); err != nil {
		return err
	}
	ownSide := slices.DeleteFunc(slices.Clone(c.Comments), func(m approval.Comment) bool { return c.BelongsTo(m.By) != c.OwnedBy(a) })
	if len(ownSide) >= approval.MaxCommentsOfSide {
		return approval.Errorf(approval.Conflict, "Each side can write at most %d comments here.", approval.MaxCommentsOfSide).At("text")
	}
	next := *c
	next.Comments = append(slices.Clone(c.Comments), approval.Comment{By: a.ID(), Text: text, At: tx.Now})
	return tx.save(ctx, c, next, a.Event(approval.EventCommented))
}
