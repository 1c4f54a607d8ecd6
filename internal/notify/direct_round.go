package notify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/jobs"
	"countersign/internal/live"
	"countersign/internal/slack"
	"countersign/internal/store"
)

const (
	directQueue = "slack_direct"

	directPace = time.Second     // between two posts to one person
	heldPause  = 2 * time.Second // while Slack limits the methods of all tasks; one that it does not limit may come meanwhile
)

// roundJob does one recipient's tasks, one at a time, until none is left. So two replicas never send the same
// message, and an update never overtakes another. It outlasts any outage, since a task says only what is true when it is done.
type roundJob struct {
	Round string `json:"round"`
}

func (roundJob) Kind() string                 { return "slack_direct" }
func (roundJob) InsertOpts() river.InsertOpts { return jobs.UntilDone(directQueue) }

func (n *notifier) workRound(ctx context.Context, job roundJob) error {
	if n.slack == nil {
		return notConfigured()
	}
	to, err := n.DB.SlackRecipientOf(ctx, job.Round)
	if err != nil {
		return store.Missing(err, "round")
	}
	if err := n.keepPace(ctx, to.Email); err != nil {
		return err
	}
	for { // until a task needs Slack; then other recipients have their turn
		task, err := n.nextTask(ctx, to)
		if errors.Is(err, store.ErrNotFound) {
			return n.endRound(ctx, to.Email, heldPause)
		} else if err != nil {
			return err
		}
		a, err := n.newAttempt(ctx, task, to)
		if err != nil {
			return err
		}
		if a.needed() {
			return n.runAndRecord(ctx, a)
		}
		if err := n.DB.Tx(ctx, func(tx *store.Tx) error { return tx.DeleteSlackTask(ctx, task.ID) }); err != nil {
			return err
		}
	}
}

func (n *notifier) runAndRecord(ctx context.Context, a *attempt) error {
	request, done := withGrace(ctx)
	defer done()
	failure := a.run(request)
	if _, limited := slack.Limited(failure); failure != nil && !limited && failure.Error() != a.to.Error {
		n.Log.WarnContext(ctx, "direct message not delivered in Slack", "to", a.to.Email, "error", failure)
	}
	var pause time.Duration
	lasting := context.WithoutCancel(ctx) // a message that has gone and is not recorded would go again
	err := n.DB.Tx(lasting, func(tx *store.Tx) (err error) {
		pause, err = a.record(lasting, tx, failure)
		return err
	})
	if err != nil {
		return err
	}
	return n.endRound(ctx, a.to.Email, pause)
}

// keepPace sleeps, since a job that snoozed for less than a second would be late by half of one.
func (n *notifier) keepPace(ctx context.Context, email string) error {
	free, err := n.DB.FreeAt(ctx, recipientKey(email))
	if err != nil {
		return err
	}
	if !live.Sleep(ctx, min(free.Sub(n.DB.Now()), directPace)) {
		return ctx.Err()
	}
	return nil
}

// lane is a recipient's updates, or their posts.
type lane struct {
	method slack.Method
	next   func(ctx context.Context, email string) (store.SlackTask, error)
}

// nextTask takes updates first, since they take away dead buttons. After a failure the other
// lane goes first, in case only one fails. It passes over what Slack has asked us to hold back.
func (n *notifier) nextTask(ctx context.Context, to store.SlackRecipient) (store.SlackTask, error) {
	lanes := []lane{{slack.UpdateMessage, n.DB.NextSlackUpdate}, {slack.PostMessage, n.DB.NextSlackPost}}
	if to.Failures%2 == 1 {
		slices.Reverse(lanes)
	}
	var lookup []slack.Method
	if !n.hasFreshLookup(to) {
		lookup = []slack.Method{slack.LookUpByEmail, slack.AuthTest}
	}
	for _, l := range lanes {
		if held, err := n.anyHeld(ctx, append(lookup, l.method)); err != nil {
			return store.SlackTask{}, err
		} else if held {
			continue
		}
		if task, err := l.next(ctx, to.Email); !errors.Is(err, store.ErrNotFound) {
			return task, err
		}
	}
	return store.SlackTask{}, store.ErrNotFound
}

func methodKey(m slack.Method) string { return "slack " + string(m) }

func (n *notifier) anyHeld(ctx context.Context, methods []slack.Method) (bool, error) {
	for _, method := range methods {
		if free, err := n.DB.FreeAt(ctx, methodKey(method)); err != nil || free.After(n.DB.Now()) {
			return true, err
		}
	}
	return false, nil
}

// endRound ends the job if the recipient has no task left, and otherwise has it go on after a pause.
func (n *notifier) endRound(ctx context.Context, email string, pause time.Duration) error {
	var ended bool
	err := n.DB.Tx(ctx, func(tx *store.Tx) (err error) {
		if err := tx.Lock(ctx, recipientKey(email)); err != nil {
			return err
		}
		ended, err = tx.EndSlackRound(ctx, email)
		return err
	})
	if err != nil || ended {
		return err
	}
	return jobs.Snooze(jobs.Jitter(pause))
}
