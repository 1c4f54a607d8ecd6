package notify

import (
	"context"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/store"
)

// audience returns who gets an email about the news, and of what kind.
func (n *Notifier) audience(ctx context.Context, news engine.News, event approval.Event) (store.NoticeKind, []string, error) {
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

func (n *Notifier) deciders(ctx context.Context, c approval.Call) ([]string, error) {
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
func (n *Notifier) waitsFor(u store.User, c approval.Call) bool {
	switch {
	case !n.stillWaits(c) || c.ApprovedBy(u.Email):
		return false
	case c.Verdict == approval.VerdictConfirm:
		return u.Email == c.Requester
	}
	_, entitled := n.Policy.Reviewer(u.Roles, c)
	return entitled && !c.BelongsTo(u.Email)
}

// reminderJob runs when three quarters of a call's lifetime have passed.
type reminderJob struct {
	CallID string `json:"call"`
}

func (reminderJob) Kind() string                 { return "reminder" }
func (reminderJob) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: store.QueueNotify} }

func (n *Notifier) remind(ctx context.Context, job reminderJob) error {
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
