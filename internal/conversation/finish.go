package conversation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

const (
	// maxAnnouncedCalls is the bytes of JSON that a run's calls may take in its webhook.
	maxAnnouncedCalls = 1 << 20
	// callsAtOnce bounds the memory that their whole results take while they are read.
	callsAtOnce = 16
)

// FinishJob carries to the notifiers, which work it, that a run has completed or failed.
type FinishJob struct {
	Finish string `json:"finish"` // the id of a store.RunFinish
}

// Kind implements river.JobArgs.
func (FinishJob) Kind() string { return "announce_run" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (FinishJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(jobs.QueueNotify) }

// announceFinish keeps a run as it is now, since it may be retried and its calls settled before the webhook is sent.
func (l *locked) announceFinish(ctx context.Context, run approval.Run) error {
	if !l.tx.WebhookMayWant(config.RunFinished) {
		return nil
	}
	stubs, err := l.tx.RunCallStubs(ctx, l.ID, run.ID, run.ResumedFrom)
	if err != nil {
		return err
	}
	stubs = slices.DeleteFunc(stubs, func(s store.Stub) bool { return !s.IsCallOf(run) })
	if run.Calls, err = l.announcedCalls(ctx, stubs); err != nil {
		return err
	}
	text, err := approval.Marshal(run)
	if err != nil {
		return fmt.Errorf("encode run %s: %w", run.ID, err)
	}
	finish := store.RunFinish{
		ID: approval.NewID("msg"), RunID: run.ID, At: l.tx.Now, Run: approval.Clean(string(text)), CallsOmitted: len(stubs) - len(run.Calls),
	}
	l.tx.Enqueue(FinishJob{finish.ID}, time.Time{})
	return l.tx.InsertRunFinish(ctx, finish)
}

// announcedCalls returns as many calls as fit, from the first on, as a call's own webhooks carry it.
func (l *locked) announcedCalls(ctx context.Context, stubs []store.Stub) (announced []approval.Call, _ error) {
	size := 0
	for batch := range slices.Chunk(stubs, callsAtOnce) {
		calls, err := l.tx.CallsOf(ctx, batch)
		if err != nil {
			return nil, err
		}
		for _, c := range calls {
			c = c.ForRequester().Logged()
			c.Result = strings.Clone(c.Result) // or its start would keep the whole in memory
			text, err := approval.Marshal(c)
			if err != nil {
				return nil, fmt.Errorf("encode call %s: %w", c.ID, err)
			}
			if size += len(text); size > maxAnnouncedCalls {
				return announced, nil
			}
			announced = append(announced, c)
		}
	}
	return announced, nil
}
