// Package jobs runs the work that follows a commit, on River.
package jobs

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// The queues of the gate's own jobs.
const (
	QueueWork      = store.QueueWork
	QueueDeadlines = store.QueueDeadlines
	QueueNotify    = store.QueueNotify
)

// The gate's jobs fail only while the database does, and are never given up.
const (
	attemptsOfJob = 30_000
	longestRetry  = 30 * time.Second
)

// UntilDone returns the options of a job that is tried until it succeeds.
func UntilDone(queue string) river.InsertOpts {
	return river.InsertOpts{Queue: queue, MaxAttempts: attemptsOfJob}
}

// Snooze is the error of a job that is to be worked again later, and has not failed.
func Snooze(d time.Duration) error { return river.JobSnooze(d) }

// Add has jobs of one kind worked by do, and tried again soon after a failure.
func Add[T river.JobArgs](workers *river.Workers, do func(context.Context, T) error) {
	river.AddWorker(workers, &worker[T]{do: do})
}

type worker[T river.JobArgs] struct {
	river.WorkerDefaults[T]
	do func(context.Context, T) error
}

func (w *worker[T]) Work(ctx context.Context, job *river.Job[T]) error {
	err := w.do(ctx, job.Args)
	if approval.CodeOf(err) == approval.NotFound {
		return nil // its record was erased
	}
	return err
}

func (w *worker[T]) NextRetry(job *river.Job[T]) time.Time {
	return time.Now().Add(min(time.Duration(job.Attempt)*time.Second, longestRetry))
}
