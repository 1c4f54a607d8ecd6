// Package notify tells people and systems of held calls, by email, Slack and
// webhooks. All of it is jobs that follow a commit, so none of it can delay or
// fail a decision.
package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/store"
	"countersign/internal/tools"
)

// Deps are what the notifier works with.
type Deps struct {
	Config   *config.Config
	DB       *store.DB
	Accounts *account.Service
	Policy   *authz.Policy
	Tools    *tools.Catalog
	Log      *slog.Logger
}

// Notifier works the jobs that carry news.
type Notifier struct {
	Deps
	mailer    *mailer              // nil without email
	receivers map[string]*receiver // of webhooks, by id
}

// New returns a notifier for the configured channels.
func New(d Deps) (n *Notifier, err error) {
	n = &Notifier{Deps: d}
	if email := d.Config.Notify.Email; email != nil {
		if n.mailer, err = newMailer(*email); err != nil {
			return nil, fmt.Errorf("notify.email: %w", err)
		}
	}
	if n.receivers, err = newReceivers(d.Config.Notify.Webhooks); err != nil {
		return nil, fmt.Errorf("notify.webhooks: %w", err)
	}
	return n, nil
}

// AddWorkers adds the workers, and returns the queues that they need: one for
// each destination, so that one that hangs holds up no other.
func (n *Notifier) AddWorkers(workers *river.Workers) (queues []string) {
	river.AddWorker(workers, &engine.Worker[engine.AnnounceJob]{Do: n.announce})
	river.AddWorker(workers, &engine.Worker[reminderJob]{Do: n.remind})
	if n.mailer != nil {
		addDelivery(workers, n.Log, n.sendLetter)
		addDelivery(workers, n.Log, n.sendInvitation)
		queues = append(queues, store.QueueEmail)
	}
	if n.Config.Notify.Slack != nil {
		addDelivery(workers, n.Log, n.postToSlack)
		queues = append(queues, slackQueue)
	}
	addDelivery(workers, n.Log, n.sendWebhook)
	for id := range n.receivers {
		queues = append(queues, webhookQueue(id))
	}
	return queues
}

// announce turns one piece of news into a job for each destination.
func (n *Notifier) announce(ctx context.Context, job engine.AnnounceJob) error {
	event, err := n.event(ctx, job.Event)
	if err != nil {
		return err
	}
	c := *event.Call
	kind, emails, err := n.audience(ctx, job.News, event)
	if err != nil {
		return err
	}
	return n.DB.Tx(ctx, func(tx *store.Tx) error {
		for id := range n.receivers {
			tx.Enqueue(webhookJob{Receiver: id, News: job.News, Event: job.Event}, time.Time{})
		}
		if job.News == engine.NewsPending && n.Config.Notify.Slack != nil {
			tx.Enqueue(slackJob{Event: job.Event}, time.Time{})
		}
		if event.Type == approval.EventProposed && n.mailer != nil && !c.ExpiresAt.IsZero() {
			tx.Enqueue(reminderJob{c.ID}, c.RequestedAt.Add(c.ExpiresAt.Sub(c.RequestedAt)/4*3))
		}
		return gather(ctx, tx, kind, c, emails)
	})
}

// errErased ends a job quietly: there is nothing left to tell.
var errErased = approval.Errorf(approval.NotFound, "The call was erased.")

// event returns the logged event that holds a call as it was when the news broke.
func (n *Notifier) event(ctx context.Context, sha256 string) (approval.Event, error) {
	event, err := n.DB.EventContent(ctx, sha256)
	if errors.Is(err, store.ErrNotFound) {
		return event, errErased
	}
	return event, err
}

// call returns a call as it is now.
func (n *Notifier) call(ctx context.Context, id string) (approval.Call, error) {
	c, err := n.DB.Call(ctx, id)
	if errors.Is(err, store.ErrNotFound) || c.Requester == approval.Erased {
		return c, errErased
	}
	return c, err
}

func (n *Notifier) stillWaits(c approval.Call) bool {
	return c.Decision == approval.Pending && !c.Overdue(n.DB.Now())
}
