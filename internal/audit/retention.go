package audit

import (
	"context"
	"fmt"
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
	if due, err := r.due(ctx, db.Queries, age); err != nil || !due {
		return err
	}
	err := db.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, retentionSetting); err != nil {
			return err
		}
		if due, err := r.due(ctx, tx.Queries, age); err != nil || !due {
			return err // another replica was quicker
		}
		tx.Enqueue(retentionJob{}, time.Time{})
		return tx.SetSetting(ctx, retentionSetting, tx.Now.Format(time.RFC3339Nano))
	})
	if err == nil {
		r.queuedFor = age
	}
	return err
}

// due does not wait for a time that a wrong clock has put far ahead.
func (r *Retention) due(ctx context.Context, q store.Queries, age time.Duration) (bool, error) {
	if age != r.queuedFor {
		return true, nil
	}
	text, err := q.Setting(ctx, retentionSetting)
	if err != nil || text == "" {
		return err == nil, err
	}
	last, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return false, fmt.Errorf("read the setting %q: %w", retentionSetting, err)
	}
	return r.Log.db.Now().Sub(last).Abs() >= retentionEvery, nil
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
