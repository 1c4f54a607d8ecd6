package engine

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// The gate's jobs fail only while the database does, and are never given up.
const (
	attemptsOfJob = 30_000
	longestRetry  = 30 * time.Second
)

// RunJob drives a run until it answers, fails or pauses. The model loop works it.
type RunJob struct {
	RunID string `json:"run"`
}

// Kind implements river.JobArgs.
func (RunJob) Kind() string { return "run" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (RunJob) InsertOpts() river.InsertOpts { return untilDone(store.QueueWork) }

// queueJob looks for room for a run that has just been queued.
type queueJob struct {
	RunID string `json:"run"`
}

func (queueJob) Kind() string                 { return "queue" }
func (queueJob) InsertOpts() river.InsertOpts { return untilDone(store.QueueWork) }

// callJob runs a call from outside.
type callJob struct {
	CallID string `json:"call"`
}

func (callJob) Kind() string                 { return "call" }
func (callJob) InsertOpts() river.InsertOpts { return untilDone(store.QueueWork) }

// deadlineJob ends what is overdue in a call's step.
type deadlineJob struct {
	CallID string    `json:"call"`
	At     time.Time `json:"at"`
}

func (deadlineJob) Kind() string                 { return "deadline" }
func (deadlineJob) InsertOpts() river.InsertOpts { return untilDone(store.QueueDeadlines) }

func untilDone(queue string) river.InsertOpts {
	return river.InsertOpts{Queue: queue, MaxAttempts: attemptsOfJob}
}

// Worker works one of the gate's jobs, retrying soon after a failure.
type Worker[T river.JobArgs] struct {
	river.WorkerDefaults[T]
	Do func(context.Context, T) error
}

// Work implements river.Worker.
func (w *Worker[T]) Work(ctx context.Context, job *river.Job[T]) error {
	err := w.Do(ctx, job.Args)
	if approval.CodeOf(err) == approval.NotFound {
		return nil // its record was erased
	}
	return err
}

// NextRetry implements river.Worker.
func (w *Worker[T]) NextRetry(job *river.Job[T]) time.Time {
	return time.Now().Add(min(time.Duration(job.Attempt)*time.Second, longestRetry))
}

// AddWorkers adds the workers of queued runs, of calls from outside and of deadlines.
func (e *Engine) AddWorkers(workers *river.Workers) {
	river.AddWorker(workers, &Worker[queueJob]{Do: func(ctx context.Context, job queueJob) error {
		run, err := e.db.Run(ctx, job.RunID)
		if err != nil {
			return missing(err, "run")
		}
		return e.StartQueued(ctx, run.Requester)
	}})
	river.AddWorker(workers, &Worker[callJob]{Do: func(ctx context.Context, job callJob) error {
		return e.execute(ctx, func(ctx context.Context, tx *store.Tx) (*step, error) {
			s, _, err := e.lockStep(ctx, tx, approval.Call{ID: job.CallID})
			return s, err
		})
	}})
	river.AddWorker(workers, &Worker[deadlineJob]{Do: func(ctx context.Context, job deadlineJob) error {
		if early := job.At.Sub(e.db.Now()); early > 0 {
			return river.JobSnooze(early)
		}
		return e.Expire(ctx, job.CallID)
	}})
}

// dispatch has a call from outside run, if it is ready and ours to run.
func (s *step) dispatch(c approval.Call) {
	if s.thread == nil && c.Ready() && !c.External {
		s.tx.Enqueue(callJob{c.ID}, time.Time{})
	}
}

// watch has Expire look at the call's step at the given time.
func (s *step) watch(c approval.Call, at time.Time) {
	s.tx.Enqueue(deadlineJob{c.ID, at}, at.Add(time.Millisecond)) // River rounds to one on SQLite
}
