// Package notify tells people and systems of held calls, by email, Slack and
// webhooks. All of it is jobs that follow a commit, so none of it can delay or
// fail a decision.
package notify

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/account"
	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/jobs"
	"countersign/internal/policy"
	"countersign/internal/slack"
	"countersign/internal/store"
)

// Deps are what notifications are sent with.
type Deps struct {
	Policy   *policy.Current
	DB       *store.DB
	Accounts *account.Service
	Audit    *audit.Log
	Replica  *engine.Replica
	Log      *slog.Logger
}

// notifier works one job, under the configuration in force when it began.
type notifier struct {
	Deps
	channels
	policy   *policy.Snapshot
	everyone []person // the enabled users, once people has read them
}

// channels is where news goes.
type channels struct {
	mailer    *mailer       // nil without email
	slack     *slack.Client // nil without the app
	receivers receivers
}

func newChannels(cfg config.Notify) (c channels, err error) {
	if cfg.Email != nil {
		if c.mailer, err = newMailer(*cfg.Email); err != nil {
			return c, fmt.Errorf("notify.email: %w", err)
		}
	}
	if app := cfg.SlackApp(); app != nil {
		c.slack = slack.New(*app)
	}
	if c.receivers, err = newReceivers(cfg.Webhooks); err != nil {
		return c, fmt.Errorf("notify.webhooks: %w", err)
	}
	return c, nil
}

// Queues checks the channels, and returns the queues that they need: one for
// each destination, so that one that hangs holds up no other.
func Queues(cfg config.Notify) (queues []string, err error) {
	c, err := newChannels(cfg)
	if c.mailer != nil {
		queues = append(queues, jobs.QueueEmail)
	}
	if cfg.Slack != nil {
		queues = append(queues, channelQueue)
	}
	if c.slack != nil {
		queues = append(queues, directQueue)
	}
	for id := range c.receivers {
		queues = append(queues, webhookQueue(id))
	}
	return queues, err
}

// AddWorkers adds the workers of every kind of channel, since a reload may add any.
func AddWorkers(workers *river.Workers, d Deps) {
	jobs.Add(workers, withNotifier(d, (*notifier).announce))
	jobs.Add(workers, withNotifier(d, (*notifier).announceRun))
	jobs.Add(workers, withNotifier(d, (*notifier).remind))
	jobs.Add(workers, withNotifier(d, (*notifier).announceLoan))
	jobs.Add(workers, withNotifier(d, (*notifier).handOver))
	jobs.Add(workers, withNotifier(d, (*notifier).announceStranded))
	jobs.Add(workers, withNotifier(d, (*notifier).workRound))
	addDelivery(workers, d.Log, withNotifier(d, (*notifier).sendLetter))
	addDelivery(workers, d.Log, withNotifier(d, (*notifier).sendInvitation))
	addDelivery(workers, d.Log, withNotifier(d, (*notifier).sendReset))
	addDelivery(workers, d.Log, withNotifier(d, (*notifier).queueForChannel))
	addDelivery(workers, d.Log, withNotifier(d, (*notifier).postToChannel))
	addDelivery(workers, d.Log, withNotifier(d, (*notifier).sendWebhook))
	addDelivery(workers, d.Log, withNotifier(d, (*notifier).sendRun))
	addDelivery(workers, d.Log, withNotifier(d, (*notifier).sendCheckpoint))
	addDelivery(workers, d.Log, withNotifier(d, (*notifier).mailCheckpoint))
}

func withNotifier[T any](d Deps, work func(*notifier, context.Context, T) error) func(context.Context, T) error {
	return func(ctx context.Context, job T) error {
		n, err := d.notifier()
		if err != nil {
			return err
		}
		return work(n, ctx, job)
	}
}

func (d Deps) notifier() (*notifier, error) {
	p := d.Policy.Snapshot()
	c, err := newChannels(p.Config.Notify)
	return &notifier{Deps: d, channels: c, policy: p}, err
}

// notConfigured keeps a delivery whose channel a reload has removed, in case it comes back.
func notConfigured() error { return jobs.Snooze(time.Minute) }
