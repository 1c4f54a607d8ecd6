package engine

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/jobs"
	"countersign/internal/live"
)

// callJob runs a call from outside.
type callJob struct {
	CallID string `json:"call"`
	Line   string `json:"line"` // see lineOf
}

// lineOf names whose turns a call takes, without putting their address in a job.
func lineOf(requester string) string { return approval.Hash("line", requester) }

func (callJob) Kind() string                 { return "call" }
func (callJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueWork) }

// deadlineJob ends what is overdue in a call's step.
type deadlineJob struct {
	CallID string    `json:"call"`
	At     time.Time `json:"at"`
}

func (deadlineJob) Kind() string                 { return "deadline" }
func (deadlineJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueDeadlines) }

// loanTimeJob wakes the open pages when a loan begins or runs out.
type loanTimeJob struct {
	At time.Time `json:"at"`
}

func (loanTimeJob) Kind() string                 { return "loan_time" }
func (loanTimeJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueDeadlines) }

// AddWorkers adds the workers of calls from outside, of polls and of all that happens at a set time.
func (e *Engine) AddWorkers(workers *river.Workers) {
	jobs.Add(workers, func(ctx context.Context, job callJob) error {
		return e.execute(ctx, job.Line, approval.Call{ID: job.CallID})
	})
	jobs.Add(workers, e.keepPolling)
	jobs.Add(workers, func(ctx context.Context, job deadlineJob) error {
		return e.notBefore(job.At, func() error { return e.Expire(ctx, job.CallID) })
	})
	jobs.Add(workers, func(ctx context.Context, job escalationJob) error {
		return e.notBefore(job.At, func() error { return whenCurrent(e.Attend(ctx, job.CallID)) })
	})
	jobs.Add(workers, func(ctx context.Context, job reviewersJob) error { return whenCurrent(e.attendAll(ctx, job)) })
	jobs.Add(workers, func(_ context.Context, job loanTimeJob) error {
		return e.notBefore(job.At, func() error { e.db.Hub.Publish(live.Users); return nil })
	})
}

// notBefore goes by the gate's clock, which the queue's may be ahead of.
func (e *Engine) notBefore(at time.Time, work func() error) error {
	if early := at.Sub(e.db.Now()); early > 0 {
		return jobs.Snooze(early)
	}
	return work()
}

// whenCurrent leaves a job to a replica that is not behind.
func whenCurrent(err error) error {
	if approval.CodeOf(err) == approval.Unavailable {
		return jobs.Snooze(time.Second)
	}
	return err
}

// dispatch has a call from outside run, if it is ready and ours to run.
func (tx *Tx) dispatch(c approval.Call) {
	if c.ConversationID == "" && c.Ready() && !c.External {
		tx.Enqueue(callJob{c.ID, lineOf(c.Requester)}, time.Time{})
	}
}

// watch has Expire look at the call's step at the given time.
func (tx *Tx) watch(c approval.Call, at time.Time) {
	tx.Enqueue(deadlineJob{c.ID, at}, at.Add(time.Millisecond)) // River rounds to one on SQLite
}
