package jobs

import (
	"context"

	"countersign/internal/store"
)

// DropDueDeliveries deletes, in a restored database, every notification whose
// time has come. The gate's own jobs stay: they find nothing left to run.
func DropDueDeliveries(ctx context.Context, tx *store.Tx) error {
	return tx.ExecOnQueue(ctx, `DELETE FROM river_job WHERE queue NOT IN ('`+QueueWork+`', '`+QueueDeadlines+`') AND scheduled_at <= `+secondsAgo(tx, 0))
}
