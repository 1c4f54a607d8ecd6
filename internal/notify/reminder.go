package notify

import (
	"context"

	"github.com/riverqueue/river"

	"countersign/internal/jobs"
	"countersign/internal/store"
)

// reminderJob runs when three quarters of a call's lifetime have passed.
type reminderJob struct {
	CallID string `json:"call"`
}

func (reminderJob) Kind() string { return "reminder" }

func (reminderJob) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: jobs.QueueNotify} }

func (n *notifier) remind(ctx context.Context, job reminderJob) error {
	c, err := n.call(ctx, job.CallID)
	if err != nil || !n.tellsPeople() || !n.stillWaits(c) {
		return err
	}
	people, err := n.people(ctx, func(p person) bool { return n.waitsFor(p, c) })
	if err != nil {
		return err
	}
	return n.DB.Tx(ctx, func(tx *store.Tx) error { return n.tell(ctx, tx, people, c, store.NoticeReminder, store.SlackReminder) })
}
