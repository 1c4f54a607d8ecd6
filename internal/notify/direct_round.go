package notify

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/jobs"
	"countersign/internal/slack"
	"countersign/internal/store"
)

const (
	directQueue = "slack_direct"

	directPace   = time.Second      // between two posts to one person
	longestPause = 30 * time.Second // after a failure
	longestHold  = 15 * time.Minute // whatever Retry-After says
	heldPause    = 2 * time.Second  // after which a task of another method may have come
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
		task, err := n.nextTask(ctx, to.Email)
		if errors.Is(err, store.ErrNotFound) {
			return n.endRound(ctx, to.Email, heldPause)
		} else if err != nil {
			return err
		}
		e := errand{notifier: n, task: task, to: to}
		if err := e.run(ctx); err != nil {
			return err
		}
		if e.failure != nil && e.failure.Error() != to.Error {
			n.Log.WarnContext(ctx, "direct message not delivered in Slack", "to", to.Email, "error", e.failure)
		}
		lasting := context.WithoutCancel(ctx) // a message that has gone and is not recorded would go again
		if err := n.DB.Tx(lasting, func(tx *store.Tx) error { return e.record(lasting, tx) }); err != nil {
			return err
		}
		if e.askedSlack {
			return n.endRound(ctx, to.Email, e.pause())
		}
	}
}

// keepPace sleeps, since a job that snoozed for less than a second would be late by half of one.
func (n *notifier) keepPace(ctx context.Context, email string) error {
	free, err := n.DB.FreeAt(ctx, recipientKey(email))
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(min(free.Sub(n.DB.Now()), directPace)):
		return nil
	}
}

// nextTask takes updates first, since they take away dead buttons. It passes over what Slack has asked us to hold back.
func (n *notifier) nextTask(ctx context.Context, email string) (task store.SlackTask, err error) {
	if task, err = n.taskUnlessHeld(ctx, email, true, slack.UpdateMessage); !errors.Is(err, store.ErrNotFound) {
		return task, err
	}
	return n.taskUnlessHeld(ctx, email, false, slack.PostMessage, slack.LookUpByEmail, slack.AuthTest)
}

func methodKey(m slack.Method) string { return "slack " + string(m) }

func (n *notifier) taskUnlessHeld(ctx context.Context, email string, update bool, needs ...slack.Method) (store.SlackTask, error) {
	for _, method := range needs {
		if free, err := n.DB.FreeAt(ctx, methodKey(method)); err != nil {
			return store.SlackTask{}, err
		} else if free.After(n.DB.Now()) {
			return store.SlackTask{}, store.ErrNotFound
		}
	}
	return n.DB.NextSlackTask(ctx, email, update)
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
