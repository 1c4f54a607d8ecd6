package engine

import (
	"context"

	"countersign/internal/approval"
)

const whyRestored = "The database was restored from a backup, so the record may lack that it ran."

// DoubtCalls is the gate's part of a restore. Any of the unfinished calls may
// have been decided and run since the backup, so none of them moves on by itself.
// It returns how many became unknown, and how many wait with a warning.
func (e *Engine) DoubtCalls(ctx context.Context) (unknown, pending int, err error) {
	for after := ""; ; {
		ids, err := e.db.UnfinishedCalls(ctx, after, batchSize)
		if err != nil || len(ids) == 0 {
			return unknown, pending, err
		}
		err = e.Tx(ctx, e.policy.Snapshot(), func(tx *Tx) error {
			for _, id := range ids {
				c, err := tx.LockCall(ctx, id)
				if err != nil {
					return err
				}
				if c.Decision == approval.Pending {
					pending++
				} else {
					unknown++
				}
				if err := tx.doubt(ctx, &c); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return 0, 0, err
		}
		after = ids[len(ids)-1]
	}
}

func (tx *Tx) doubt(ctx context.Context, c *approval.Call) error {
	next, event := *c, approval.Event{Actor: approval.CommandLine}
	switch {
	case c.Decision != approval.Pending:
		next, event.Type = tx.ended(next, approval.Unknown, whyRestored), approval.EventFinished
		next.Attempts = max(c.Attempts, 1) // so that it can be settled, or reported by its caller
	case c.Restored:
		return nil
	default:
		next.Restored, next.Reason = true, approval.WithWarning(c.Reason, approval.RestoreWarning)
		event.Type, event.Detail = approval.EventWarned, approval.RestoreWarning
	}
	return tx.save(ctx, c, next, event)
}
