package jobs

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"countersign/internal/store"
)

// A running job is leased: its server renews the lease while it works, and any
// server requeues a job whose lease ran out. River's own rescue goes by a
// job's longest possible duration, which for a run is many minutes.
const (
	leaseSeconds = 15
	leaseRenewal = 3 * time.Second
)

// recoverFromCrash spares the only server of a SQLite database the wait for
// leases: whatever is still marked as running was left by a crash.
func (q *Queue) recoverFromCrash(ctx context.Context) error {
	if !q.db.IsSQLite() {
		return nil
	}
	return q.db.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.ExecOnQueue(ctx, `DELETE FROM river_leader`); err != nil {
			return err
		}
		return tx.ExecOnQueue(ctx, `UPDATE river_job SET state = 'available' WHERE state = 'running'`)
	})
}

func (q *Queue) keepLeases(ctx context.Context) {
	ticker := time.NewTicker(leaseRenewal)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err := q.db.Upkeep(ctx, func(tx *store.Tx) error { return q.renewLeases(ctx, tx) }); err != nil && ctx.Err() == nil {
			q.log.Warn("could not renew the leases of running jobs", "error", err)
		}
	}
}

func (q *Queue) renewLeases(ctx context.Context, tx *store.Tx) error {
	// Rows that are locked are being finished; waiting for them could deadlock.
	skipLocked := ` FOR UPDATE SKIP LOCKED`
	if tx.IsSQLite() {
		skipLocked = ``
	}
	older := func(seconds int, also string) string {
		return `id IN (SELECT id FROM river_job WHERE state = 'running' AND coalesce(attempted_at, created_at) < ` +
			secondsAgo(tx, seconds) + also + skipLocked + `)`
	}
	err := tx.ExecOnQueue(ctx, `UPDATE river_job SET attempted_at = `+secondsAgo(tx, 0)+
		` WHERE `+older(1, ` AND id IN `+list(q.activity.runningIDs())))
	if err != nil {
		return err
	}
	return tx.ExecOnQueue(ctx, `UPDATE river_job SET state = 'available' WHERE `+older(leaseSeconds, ""))
}

// list is ids in SQL. No job has the id 0, which keeps the list from being empty.
func list(ids []int64) string {
	texts := []string{"0"}
	for _, id := range ids {
		texts = append(texts, strconv.FormatInt(id, 10))
	}
	return "(" + strings.Join(texts, ",") + ")"
}

// secondsAgo is a time in SQL, as River's tables keep it.
func secondsAgo(tx *store.Tx, seconds int) string {
	if tx.IsSQLite() {
		return fmt.Sprintf(`datetime('now', 'subsec', '-%d seconds')`, seconds)
	}
	return fmt.Sprintf(`now() - interval '%d seconds'`, seconds)
}
