package notify

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/store"
)

// announce turns one piece of news into a job for each destination.
func (n *notifier) announce(ctx context.Context, job engine.AnnounceJob) error {
	event, err := n.event(ctx, job.Event)
	if err != nil {
		return err
	}
	c := *event.Call
	kind, emails, err := n.audience(ctx, job.News, event)
	if err != nil {
		return err
	}
	toChannel, err := n.goesToChannel(ctx, job.News, event)
	if err != nil {
		return err
	}
	direct, err := n.directTasks(ctx, job.News, event)
	if err != nil {
		return err
	}
	return n.DB.Tx(ctx, func(tx *store.Tx) error {
		for _, id := range n.receivers.wanting(config.WebhookEvent(job.News)) {
			tx.Enqueue(webhookJob{Receiver: id, News: job.News, Event: job.Event}, time.Time{})
		}
		if toChannel {
			tx.Enqueue(channelNewsJob{Event: job.Event}, time.Time{})
		}
		if event.Type == approval.EventProposed && n.tellsPeople() && !c.ExpiresAt.IsZero() {
			tx.Enqueue(reminderJob{c.ID}, c.RequestedAt.Add(c.ExpiresAt.Sub(c.RequestedAt)/4*3))
		}
		if err := gather(ctx, tx, noticeOf(kind, c, tx.Now), emails); err != nil {
			return err
		}
		return assign(ctx, tx, direct)
	})
}

// audience returns who gets an email about the news, and of what kind.
func (n *notifier) audience(ctx context.Context, news engine.News, event approval.Event) (store.NoticeKind, []string, error) {
	c := *event.Call
	switch {
	case n.mailer == nil:
	case news == engine.NewsPending:
		emails, err := n.deciders(ctx, c)
		return store.NoticeWaiting, emails, err
	case news == engine.NewsEscalated:
		people, err := n.people(ctx, func(p person) bool { return n.holdsAny(p, c.EscalatedTo) && n.waitsFor(p, c) })
		return store.NoticeWaiting, mailable(people), err
	case news == engine.NewsCommented && c.AwaitsAnswer():
		return store.NoticeComment, []string{c.Requester}, nil
	case news == engine.NewsCommented:
		emails, err := n.askers(ctx, c)
		return store.NoticeComment, emails, err
	case news == engine.NewsDecided && c.Decision != approval.Withdrawn && !c.BelongsTo(event.Actor):
		// Nobody needs telling what they did themselves.
		return store.NoticeDecided, []string{c.Requester}, nil
	}
	return "", nil, nil
}

// tellsPeople reports whether any channel reaches reviewers one by one.
func (n *notifier) tellsPeople() bool { return n.mailer != nil || n.slack != nil }

// tell has people told of a call that waits for them, in each way that they take.
func (n *notifier) tell(ctx context.Context, tx *store.Tx, people []person, c approval.Call, byEmail store.NoticeKind, inSlack store.SlackTaskKind) error {
	if n.mailer != nil {
		if err := gather(ctx, tx, noticeOf(byEmail, c, tx.Now), mailable(people)); err != nil {
			return err
		}
	}
	// A message that they have may be from when the call did not wait for them.
	return assign(ctx, tx, append(n.slackTasks(people, store.SlackUpdate, c, tx.Now), n.slackTasks(people, inSlack, c, tx.Now)...))
}

// errErased ends a job quietly: there is nothing left to tell.
var errErased = approval.Errorf(approval.NotFound, "The call was erased.")

// event returns the logged event that holds a call or a loan as it was when the news broke.
func (n *notifier) event(ctx context.Context, sha256 string) (approval.Event, error) {
	event, err := n.DB.EventContent(ctx, sha256)
	if errors.Is(err, store.ErrNotFound) {
		return event, errErased
	}
	return event, err
}

// call returns a call as it is now.
func (n *notifier) call(ctx context.Context, id string) (approval.Call, error) {
	c, err := n.DB.Call(ctx, id)
	if errors.Is(err, store.ErrNotFound) || c.Requester == approval.Erased {
		return c, errErased
	}
	return c, err
}

func (n *notifier) stillWaits(c approval.Call) bool {
	return c.Decision == approval.Pending && !c.Overdue(n.DB.Now())
}
