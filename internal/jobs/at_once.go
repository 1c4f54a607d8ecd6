package jobs

import (
	"context"
	"sync"
	"time"

	"github.com/riverqueue/river/rivertype"

	"countersign/internal/store"
)

// A job that this server can start at once need not be fetched. It is stored as already
// running, under a lease, and after the commit its row goes to a worker through memory.
// The stored job is for a crash, a failure or a snooze, after which any server fetches it.

// queueAtOnce exists only in memory. Its jobs are stored in QueueWork.
const queueAtOnce = "at_once"

// handed is the jobs on their way to its workers.
type handed struct {
	mu   sync.Mutex
	open bool
	rows []*rivertype.JobRow
}

func (h *handed) setOpen(open bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open = open
}

// hasRoom reports whether one more job would find one of the free workers.
func (h *handed) hasRoom(free int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.open && len(h.rows) < free
}

func (h *handed) put(row *rivertype.JobRow, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	row.Queue, row.Attempt, row.AttemptedAt = queueAtOnce, 1, &now
	h.rows = append(h.rows, row)
}

func (h *handed) take(most int) []*rivertype.JobRow {
	h.mu.Lock()
	defer h.mu.Unlock()
	n := min(most, len(h.rows))
	taken := h.rows[:n:n]
	h.rows = h.rows[n:]
	return taken
}

func (q *Queue) startsAtOnce(job *rivertype.JobInsertParams) bool {
	due := job.ScheduledAt == nil || !job.ScheduledAt.After(q.db.QueueTime())
	return due && job.Queue == QueueWork && job.UniqueKey == nil && !q.activity.paused.Load() && q.handed.hasRoom(q.activity.free(queueAtOnce))
}

// giveBack spares the jobs that a stopping server has not started the wait for their leases.
func (q *Queue) giveBack(ctx context.Context) error {
	var ids []int64
	for _, row := range q.handed.take(workersOf(queueAtOnce)) {
		ids = append(ids, row.ID)
	}
	if len(ids) == 0 {
		return nil
	}
	return q.db.Upkeep(ctx, func(tx *store.Tx) error {
		return tx.ExecOnQueue(ctx, `UPDATE river_job SET state = 'available' WHERE state = 'running' AND id IN `+list(ids))
	})
}
