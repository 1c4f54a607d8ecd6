package store

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

// The queues. Each has its own workers, so that a slow model, tool or mail
// server never holds up a deadline.
const (
	QueueWork      = "work"
	QueueDeadlines = "deadlines"
	QueueNotify    = "notify"
	QueueEmail     = "email" // worked only where email is configured
)

// DeliveryAttempts is how often a notification is tried before it is given up.
const DeliveryAttempts = 10

// Delivery returns the options of a job that sends a notification.
func Delivery(queue string) river.InsertOpts {
	return river.InsertOpts{Queue: queue, MaxAttempts: DeliveryAttempts}
}

// nearFuture is within reach of River's scheduler, which runs every five seconds.
const nearFuture = 15 * time.Second

func (db *DB) newJobClient(cfg *river.Config) (*river.Client[*sql.Tx], error) {
	cfg.Logger = warningsOf(db.log)
	cfg.Hooks = append(cfg.Hooks, river.HookInsertBeginFunc(skipScheduler))
	client, err := river.NewClient(signalDriver{db.dialect.river, db.wake}, cfg)
	if err != nil {
		return nil, fmt.Errorf("set up jobs: %w", err)
	}
	return client, nil
}

// skipScheduler hands a job that is due soon straight to the workers, who
// still wait for its time. The scheduler would be seconds late with it.
func skipScheduler(_ context.Context, job *rivertype.JobInsertParams) error {
	if job.ScheduledAt != nil && time.Until(*job.ScheduledAt) < nearFuture {
		job.State = rivertype.JobStateAvailable
	}
	return nil
}

// insertJobs returns the queues that have new work.
func (db *DB) insertJobs(ctx context.Context, tx *sql.Tx, jobs []river.InsertManyParams) ([]string, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	inserted, err := db.jobs.InsertManyTx(ctx, tx, jobs)
	if err != nil {
		return nil, fmt.Errorf("enqueue: %w", err)
	}
	var queues []string
	for _, r := range inserted {
		if r.Job.State == rivertype.JobStateAvailable && !slices.Contains(queues, r.Job.Queue) {
			queues = append(queues, r.Job.Queue)
		}
	}
	return queues, nil
}

// FailedJob is a job whose last attempt failed.
type FailedJob struct {
	ID       int64
	Kind     string
	Attempts int
	Error    string
	At       time.Time
	GivenUp  bool // otherwise it will be tried again by itself
}

// FailedJobs returns the latest jobs that wait for another try or were given up.
func (db *DB) FailedJobs(ctx context.Context, limit int) ([]FailedJob, error) {
	list, err := db.jobs.JobList(ctx, river.NewJobListParams().
		States(rivertype.JobStateRetryable, rivertype.JobStateDiscarded, rivertype.JobStateCancelled).
		OrderBy(river.JobListOrderByID, river.SortOrderDesc).First(limit))
	if err != nil {
		return nil, fmt.Errorf("list jobs: %w", err)
	}
	var failed []FailedJob
	for _, job := range list.Jobs {
		if n := len(job.Errors); n > 0 {
			last := job.Errors[n-1]
			failed = append(failed, FailedJob{job.ID, job.Kind, job.Attempt, last.Error, last.At, job.FinalizedAt != nil})
		}
	}
	return failed, nil
}

// RetryJob makes a job run again now.
func (db *DB) RetryJob(ctx context.Context, id int64) error {
	job, err := db.jobs.JobRetry(ctx, id)
	if err != nil {
		return fmt.Errorf("retry job %d: %w", id, err)
	}
	db.wake.send([]string{job.Queue})
	return nil
}

// warningsOf keeps River's routine reports out of the log.
func warningsOf(log *slog.Logger) *slog.Logger { return slog.New(warnings{log.Handler()}) }

type warnings struct{ slog.Handler }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
