package engine

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Expire ends whatever is overdue in a call's step: a pause that nobody
// answered, an external call that nobody claimed, or a claim with no report.
func (e *Engine) Expire(ctx context.Context, callID string) error {
	ctx = store.Urgent(ctx)
	seen, err := e.db.Call(ctx, callID)
	if err != nil {
		return store.Missing(err, "call")
	}
	return e.Tx(ctx, e.policy.Snapshot(), func(tx *Tx) error {
		s, c, err := tx.lockCall(ctx, seen)
		if err != nil {
			return err
		}
		switch {
		case c.External && c.Outcome == approval.Running && !tx.Now.Before(c.Deadline):
			return tx.end(ctx, c, approval.Unknown, whyNoAnswer)
		case c.External && c.Ready() && c.Overdue(tx.Now):
			return tx.end(ctx, c, approval.NotRun, whyUnclaimed)
		case !c.Overdue(tx.Now) || !approval.AnyDecided(s.calls, approval.Pending):
			return nil
		}
		if err := tx.abandon(ctx, s.calls, approval.Expired, approval.Event{Type: approval.EventExpired}, whyExpired); err != nil {
			return err
		}
		return s.proceed(ctx)
	})
}
