package engine

import (
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

const whyRestored = "The database was restored from a backup, so the record may lack that it ran."

// timeToRead is the least that a pending call has left after a restore, unless its whole lifetime is shorter.
const timeToRead = 24 * time.Hour

// EndHandedOn ends every loan and standing approval of a restored database, since any may have been ended or used up.
func EndHandedOn(ctx context.Context, tx *store.Tx) error {
	const why = "The database was restored from a backup."
	loans, err := tx.OpenLoans(ctx, "", tx.Now)
	for _, l := range loans {
		if err == nil {
			err = endLoan(ctx, tx, &l, approval.CommandLine, why)
		}
	}
	if err != nil {
		return err
	}
	standing, err := tx.OpenStanding(ctx, tx.Now)
	for _, s := range standing {
		if err == nil {
			err = tx.EndStanding(ctx, s.ID, approval.CommandLine, "A standing approval ended. "+why)
		}
	}
	return err
}

// DoubtCalls is the gate's part of a restore. Any of the unfinished calls may
// have been decided and run since the backup, so none of them moves on by itself.
// It returns how many became unknown, and how many wait with a warning.
func (e *Engine) DoubtCalls(ctx context.Context) (unknown, pending int, err error) {
	for after := ""; ; {
		ids, err := e.db.UnfinishedCalls(ctx, after, batchSize)
		if err != nil || len(ids) == 0 {
			return unknown, pending, err
		}
		var warned int
		err = e.Tx(ctx, e.policy.Snapshot(), func(tx *Tx) error {
			warned = 0 // the transaction may start again
			for _, id := range ids {
				c, err := tx.LockCall(ctx, id)
				if err != nil {
					return err
				}
				if c.Decision == approval.Pending {
					warned++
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
		unknown, pending, after = unknown+len(ids)-warned, pending+warned, ids[len(ids)-1]
	}
}

func (tx *Tx) doubt(ctx context.Context, c *approval.Call) error {
	next, event := *c, approval.Event{Actor: approval.CommandLine}
	switch {
	case c.Decision != approval.Pending:
		next, event.Type = tx.ended(next, approval.Unknown, whyRestored), approval.EventFinished
		next.Attempts = max(c.Attempts, 1) // so that it can be settled, or reported by its caller
	default:
		next.Restored, next.Reason = true, approval.WithWarning(c.Reason, approval.RestoreWarning)
		event.Type, event.Detail = approval.EventWarned, approval.RestoreWarning
		// Or it could end as not run before anyone had read the warning.
		if ttl := c.ExpiresAt.Sub(c.RequestedAt); c.Overdue(tx.Now.Add(min(ttl, timeToRead))) {
			next.ExpiresAt = tx.Now.Add(min(ttl, timeToRead))
			tx.watch(next, next.ExpiresAt)
		}
	}
	return tx.save(ctx, c, next, event)
}
