package jobs

import (
	"context"
	"fmt"
	"time"

	"countersign/internal/store"
)

// Repeat queues a delivery that recurs, and keeps one at most for each value of its argument
// "receiver". It replaces one that has failed, and queues nothing while one runs or is about to.
func Repeat(ctx context.Context, tx *store.Tx, job store.JobArgs, receiver string) (queued bool, err error) {
	const same = `river_job WHERE kind = $1 AND args ->> 'receiver' = $2`
	if err := tx.ExecOnQueue(ctx, `DELETE FROM `+same+` AND state NOT IN ('available', 'running', 'completed')`, job.Kind(), receiver); err != nil {
		return false, fmt.Errorf("drop the earlier delivery: %w", err)
	}
	switch n, err := tx.CountOnQueue(ctx, `SELECT count(*) FROM `+same+` AND finalized_at IS NULL`, job.Kind(), receiver); {
	case err != nil:
		return false, fmt.Errorf("look for an earlier delivery: %w", err)
	case n > 0:
		return false, nil
	}
	tx.Enqueue(job, time.Time{})
	return true, nil
}
