package notify

import (
	"context"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/engine"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

// audience returns who gets an email about the news, and of what kind.
func (n *notifier) audience(ctx context.Context, news engine.News, event approval.Event) (store.NoticeKind, []string, error) {
	c := *event.Call
	switch {
	case n.mailer == nil:
	case news == engine.NewsPending:
		emails, err := n.deciders(ctx, c)
		return store.NoticeWaiting, emails, err
	case news == engine.NewsDecided && c.Decision != approval.Withdrawn && !c.BelongsTo(event.Actor):
		// Nobody needs telling what they did themselves.
		return store.NoticeDecided, []string{c.Requester}, nil
	}
	return "", nil, nil
}

func (n *notifier) deciders(ctx context.Context, c approval.Call) ([]string, error) {
	users, err := n.DB.Users(ctx)
	var emails []string
	for _, u := range users {
		if takesEmail(u) && n.waitsFor(u, c) {
			emails = append(emails, u.Email)
		}
	}
	return emails, err
}

func takesEmail(u store.User) bool { return !u.Disabled && !u.EmailOff }

// waitsFor reports whether the call is one that the user could decide now.
func (n *notifier) waitsFor(u store.User, c approval.Call) bool {
	if c.Verdict == approval.VerdictConfirm && u.Email != c.Requester {
		return false // an application may confirm for its user, but reads no mail
	}
	return n.stillWaits(c) && !c.ApprovedBy(u.Email) && n.policy.Roles.May(u.Actor(), authz.Decide, c)
}

// reminderJob runs when three quarters of a call's lifetime have passed.
type reminderJob struct {
	CallID string `json:"call"`
}

func (reminderJob) Kind() string                 { return "reminder" }
func (reminderJob) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: jobs.QueueNotify} }

func (n *notifier) remind(ctx context.Context, job reminderJob) error {
	c, err := n.call(ctx, job.CallID)
	if err != nil || n.mailer == nil || !n.stillWaits(c) {
		return err
	}
	emails, err := n.deciders(ctx, c)
	if err != nil {
		return err
	}
	return n.DB.Tx(ctx, func(tx *store.Tx) error { return gather(ctx, tx, store.NoticeReminder, c, emails) })
}
