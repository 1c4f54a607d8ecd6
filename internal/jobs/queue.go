package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"countersign/internal/store"
)

// nearFuture is within reach of River's scheduler, which runs every five seconds.
const nearFuture = 15 * time.Second

// Queue is a database's jobs. Give it to store.Open; a server then calls Work.
type Queue struct {
	log      *slog.Logger
	db       *store.DB
	driver   riverdriver.Driver[*sql.Tx]
	inserter *river.Client[*sql.Tx]
	signal   *signal
	activity *activity
	handed   handed

	mu     sync.Mutex             // keeps Work and AddQueues apart
	worker *river.Client[*sql.Tx] // nil until Work
}

// NewQueue returns a queue that has no database yet.
func NewQueue(log *slog.Logger) *Queue {
	return &Queue{log: log, signal: newSignal(), activity: newActivity()}
}

// Attach implements store.Queue.
func (q *Queue) Attach(ctx context.Context, db *store.DB) error {
	q.db, q.driver = db, riverdatabasesql.New(db.QueuePool())
	if db.IsSQLite() {
		q.driver = riversqlite.New(db.QueuePool())
	}
	migrator, err := rivermigrate.New(q.driver, &rivermigrate.Config{Logger: warningsOf(q.log)})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	q.inserter, err = q.newClient(&river.Config{})
	return err
}

func (q *Queue) newClient(cfg *river.Config) (*river.Client[*sql.Tx], error) {
	cfg.Logger = warningsOf(q.log)
	cfg.Hooks = append(cfg.Hooks, river.HookInsertBeginFunc(q.schedule))
	if !q.db.IsSQLite() {
		cfg.Test.Time = clock{q.db} // River has no other way to be told the time
	}
	client, err := river.NewClient(driver{q.driver, q}, cfg)
	if err != nil {
		return nil, fmt.Errorf("set up jobs: %w", err)
	}
	return client, nil
}

// schedule gives a new job its first state. One that is due soon goes straight to the
// workers, who still wait for its time: the scheduler would be seconds late with it.
func (q *Queue) schedule(_ context.Context, job *rivertype.JobInsertParams) error {
	switch {
	case q.startsAtOnce(job):
		job.State = rivertype.JobStateRunning
	case job.ScheduledAt != nil && job.ScheduledAt.Sub(q.db.QueueTime()) < nearFuture:
		job.State = rivertype.JobStateAvailable
	}
	return nil
}

// Insert implements store.Queue.
func (q *Queue) Insert(ctx context.Context, tx *sql.Tx, jobs []store.Job) (start func(committed bool), err error) {
	params := make([]river.InsertManyParams, len(jobs))
	for i, job := range jobs {
		params[i] = river.InsertManyParams{Args: job.Args, InsertOpts: &river.InsertOpts{ScheduledAt: job.At}}
	}
	inserted, err := q.inserter.InsertManyTx(ctx, tx, params)
	if err != nil {
		return nil, err
	}
	return func(committed bool) { q.start(inserted, committed) }, nil
}

// start wakes the workers of new jobs. After a commit that is in doubt, one that was to start at once waits
// for its lease: worked now, it might find nothing to do and be marked as done just as the commit arrives.
func (q *Queue) start(inserted []*rivertype.JobInsertResult, committed bool) {
	woken := map[string]bool{}
	for _, r := range inserted {
		switch {
		case r.Job.State == rivertype.JobStateAvailable:
			woken[r.Job.Queue] = true
		case r.Job.State == rivertype.JobStateRunning && committed && !r.UniqueSkippedAsDuplicate:
			q.handed.put(r.Job, q.db.QueueTime())
			woken[queueAtOnce] = true
		}
	}
	for queue := range woken {
		q.signal.send(queue)
	}
}

func (q *Queue) list(ctx context.Context, params *river.JobListParams) ([]*rivertype.JobRow, error) {
	ctx, cancel := context.WithTimeout(ctx, q.db.Patience())
	defer cancel()
	list, err := q.inserter.JobList(ctx, params)
	if err != nil {
		return nil, fmt.Errorf("list jobs: %w", err)
	}
	return list.Jobs, nil
}

// FailedJobs implements store.Queue.
func (q *Queue) FailedJobs(ctx context.Context, limit int) ([]store.FailedJob, error) {
	jobs, err := q.list(ctx, river.NewJobListParams().
		States(rivertype.JobStateRetryable, rivertype.JobStateDiscarded, rivertype.JobStateCancelled).
		OrderBy(river.JobListOrderByID, river.SortOrderDesc).First(limit))
	var failed []store.FailedJob
	for _, job := range jobs {
		if n := len(job.Errors); n > 0 {
			last := job.Errors[n-1]
			failed = append(failed, store.FailedJob{
				ID: job.ID, Kind: job.Kind, Args: job.EncodedArgs,
				Attempts: max(job.Attempt, n), // River does not count one that started at once
				Error:    Cause(last.Error), At: last.At, GivenUp: job.FinalizedAt != nil,
			})
		}
	}
	return failed, err
}

// RetryJob implements store.Queue.
func (q *Queue) RetryJob(ctx context.Context, id int64) error {
	ctx, cancel := context.WithTimeout(ctx, q.db.Patience())
	defer cancel()
	job, err := q.inserter.JobRetry(ctx, id)
	if err != nil {
		return fmt.Errorf("retry job %d: %w", id, err)
	}
	q.signal.send(job.Queue)
	return nil
}

// LongestWait returns how long the oldest job that is due has waited for a worker, on any server.
func (q *Queue) LongestWait(ctx context.Context) (time.Duration, error) {
	jobs, err := q.list(ctx, river.NewJobListParams().
		States(rivertype.JobStateAvailable).OrderBy(river.JobListOrderByScheduledAt, river.SortOrderAsc).First(1))
	if len(jobs) == 0 {
		return 0, err
	}
	return max(q.db.QueueTime().Sub(jobs[0].ScheduledAt), 0), nil
}

// warningsOf keeps River's routine reports out of the log.
func warningsOf(log *slog.Logger) *slog.Logger { return slog.New(warnings{log.Handler()}) }

type warnings struct{ slog.Handler }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
