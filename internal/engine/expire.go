package engine

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Expire ends whatever is overdue in a call's step: a pause that nobody
// answered, an external call that nobody claimed, or a claim with no report.
func (e *Engine) Expire(ctx context.Context, callID string) error {
	seen, err := e.db.Call(ctx, callID)
	if err != nil {
		return missing(err, "call")
	}
	return e.db.Tx(ctx, func(tx *store.Tx) error {
		s, c, err := e.lockStep(ctx, tx, seen)
		if err != nil {
			return err
		}
		finished := approval.Event{Type: approval.EventFinished}
		switch {
		case c.External && c.Outcome == approval.Running && !tx.Now.Before(c.Deadline):
			return s.save(ctx, c, s.ended(*c, approval.Unknown, whyNoAnswer), finished)
		case c.External && c.Ready() && c.Overdue(tx.Now):
			return s.save(ctx, c, s.ended(*c, approval.NotRun, whyUnclaimed), finished)
		case !c.Overdue(tx.Now) || !s.has(decided(approval.Pending)):
			return nil
		}
		if err := s.abandon(ctx, approval.Expired, approval.Event{Type: approval.EventExpired}, whyExpired); err != nil {
			return err
		}
		return s.proceed(ctx)
	})
}
