// Package jobs runs the work that follows a commit, on River. It alone knows
// River's driver and tables, which are outside River's promise of compatibility.
package jobs

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// The queues. Each has its own workers, so that a slow model, tool or mail
// server never holds up a deadline.
const (
	QueueWork      = "work"
	QueueDeadlines = "deadlines"
	QueueNotify    = "notify"
	QueueEmail     = "email" // worked only where email is configured
)

// The gate's jobs fail only while the database does, and are never given up.
const (
	attemptsOfJob = 30_000
	longestRetry  = 30 * time.Second
)

// DeliveryAttempts is how often a notification is tried before it is given up.
const DeliveryAttempts = 10

// deliveryWaits are the pauses between those attempts, about a day in all. With its jitter the first
// is under the five seconds from which River calls a job retryable, so that one failure is not yet listed.
var deliveryWaits = [DeliveryAttempts - 1]time.Duration{
	4 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

// keepGivenUp is how long a job that was given up can be retried by hand.
const keepGivenUp = 7 * 24 * time.Hour

// UntilDone returns the options of a job that is tried until it succeeds.
func UntilDone(queue string) river.InsertOpts {
	return river.InsertOpts{Queue: queue, MaxAttempts: attemptsOfJob}
}

// OneAtATime is UntilDone for a job that is not added while another of its kind has yet to end.
func OneAtATime(queue string) river.InsertOpts {
	opts := UntilDone(queue)
	opts.UniqueOpts.ByState = []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRetryable, rivertype.JobStateRunning, rivertype.JobStateScheduled,
	}
	return opts
}

// Delivery returns the options of a job that sends a notification.
func Delivery(queue string) river.InsertOpts {
	return river.InsertOpts{Queue: queue, MaxAttempts: DeliveryAttempts}
}

// retries says when a failed job is tried again, by the database's clock.
type retries struct{ db *store.DB }

func (r retries) NextRetry(job *rivertype.JobRow) time.Time {
	wait := deliveryWaits[min(max(job.Attempt, 1), len(deliveryWaits))-1]
	if job.MaxAttempts >= attemptsOfJob {
		wait = min(time.Duration(job.Attempt)*time.Second, longestRetry)
	}
	now := r.db.QueueTime()
	return now.Add(Jitter(max(wait, job.ScheduledAt.Sub(now))))
}

// postponed is a failure that names the least pause before the next attempt.
type postponed struct {
	error
	wait time.Duration
}

func (p postponed) Unwrap() error { return p.error }

// RetryAfter makes a failed job pause for at least wait. Unlike Snooze, it costs an attempt.
func RetryAfter(err error, wait time.Duration) error {
	inner, _ := errors.AsType[postponed](err)
	return postponed{err, max(wait, inner.wait)}
}

// GiveUp makes a failed attempt the last, unless an administrator asks for another.
func GiveUp(err error) error { return river.JobCancel(err) }

// Cause returns the text of a job's error without the mark that River gives that of GiveUp.
func Cause(text string) string { return strings.TrimPrefix(text, "JobCancelError: ") }

// Jitter lengthens a wait by up to a fifth, so that what failed together is not tried again together.
func Jitter(wait time.Duration) time.Duration { return wait + rand.N(wait/5+1) }

// Snooze is the error of a job that is to be worked again later, and has not failed.
func Snooze(d time.Duration) error { return river.JobSnooze(d) }

// Snoozed reports whether an error is that of Snooze.
func Snoozed(err error) bool {
	_, snoozed := errors.AsType[*river.JobSnoozeError](err)
	return snoozed
}

// Forget deletes a job if it has ended, so that one whose work another has taken over is no longer listed as given up.
func Forget(ctx context.Context, tx *store.Tx, id int64) error {
	return tx.ExecOnQueue(ctx, `DELETE FROM river_job WHERE finalized_at IS NOT NULL AND id = `+strconv.FormatInt(id, 10))
}

// Add has jobs of one kind worked by do.
func Add[T river.JobArgs](workers *river.Workers, do func(context.Context, T) error) {
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[T]) error {
		err := do(ctx, job.Args)
		if approval.CodeOf(err) == approval.NotFound {
			return nil // its record was erased
		}
		return err
	}))
}
