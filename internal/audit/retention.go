package audit

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/jobs"
	"countersign/internal/store"
)

const (
	retentionEvery   = 24 * time.Hour
	retentionSetting = "retention_queued_at"
)

// retentionJob erases what is older than retention.content. There is at most one, among all replicas.
type retentionJob struct{}

func (retentionJob) Kind() string { return "retention" }

func (retentionJob) InsertOpts() river.InsertOpts { return jobs.OneAtATime(jobs.QueueWork) }

// Retention is a server's part in erasing by age.
type Retention struct {
	Log    *Log
	Behind func() bool // the configuration in force is another's

	queuedFor time.Duration // the age for which this server last saw to a run
}

// AddWorker has the runs worked.
func (r *Retention) AddWorker(workers *river.Workers) {
	jobs.Add(workers, func(ctx context.Context, _ retentionJob) error { return r.run(ctx) })
}

func (r *Retention) age() time.Duration { return r.Log.policy.Snapshot().Config.Retention.Content }

// QueueIfDue queues a run after the start, when the age changes, and a day after any replica
// last did. It is not safe for concurrent use.
func (r *Retention) QueueIfDue(ctx context.Context) error {
	age, db := r.age(), r.Log.db
	if age == 0 || r.Behind() {
		r.queuedFor = 0
		return nil
	}
	period := retentionEvery
	if age != r.queuedFor {
		period = 0
	}
	err := db.OnceEvery(ctx, retentionSetting, period, func(tx *store.Tx) (bool, error) {
		tx.Enqueue(retentionJob{}, time.Time{})
		return true, nil
	})
	if err == nil {
		r.queuedFor = age
	}
	return err
}

// run starts again if the configuration changes, so that a reload stops an age that was too short.
func (r *Retention) run(ctx context.Context) error {
	age := r.age()
	proceed := func() error {
		if r.Behind() || r.age() != age {
			return jobs.Snooze(time.Second)
		}
		return nil
	}
	if err := proceed(); err != nil || age == 0 {
		return err
	}
	e := ageErasure{log: r.Log, proceed: proceed}
	done, err := e.eraseBefore(ctx, r.Log.db.Now().Add(-age))
	if done.Conversations+done.Calls+done.Standing > 0 {
		var kept store.Holdings
		for _, held := range done.Kept {
			kept = kept.Plus(held)
		}
		r.Log.log.InfoContext(ctx, "erased by age", "before", done.Before, "conversations", done.Conversations, "calls", done.Calls,
			"standing_approvals", done.Standing, "kept_conversations", kept.Conversations, "kept_calls", kept.Calls)
	}
	return err
}
