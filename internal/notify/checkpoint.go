package notify

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

// checkpointPeriod is how often each receiver is sent the log's checkpoint.
const checkpointPeriod = 24 * time.Hour

// checkpointWebhookJob delivers the checkpoint that is the latest when it runs. It holds none
// itself: with an earlier one, whoever can write to the database could cut the log back to it.
type checkpointWebhookJob struct {
	Receiver string `json:"receiver"`
	ID       string `json:"id"` // its webhook-id
}

func (checkpointWebhookJob) Kind() string { return "checkpoint_webhook" }

func (j checkpointWebhookJob) InsertOpts() river.InsertOpts {
	return jobs.Delivery(webhookQueue(j.Receiver))
}

// QueueCheckpoints starts a delivery to each receiver whose checkpoint is due. Every replica may
// call it, as often as it likes; without such a receiver it does not touch the database.
func (d Deps) QueueCheckpoints(ctx context.Context) error {
	cfg := d.Policy.Snapshot().Config.Notify
	if !cfg.Wants(config.LogCheckpoint) || d.Replica.Behind() {
		return nil
	}
	receivers, err := newReceivers(cfg.Webhooks)
	if err != nil {
		return err
	}
	for _, id := range receivers.wanting(config.LogCheckpoint) {
		if err := d.queueCheckpoint(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (d Deps) queueCheckpoint(ctx context.Context, receiver string) error {
	setting := store.CheckpointQueuedAt + receiver
	if due, err := checkpointDue(ctx, d.DB.Queries, setting, d.DB.Now()); err != nil || !due {
		return err
	}
	return d.DB.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, setting); err != nil {
			return err
		}
		if due, err := checkpointDue(ctx, tx.Queries, setting, tx.Now); err != nil || !due {
			return err // another replica was quicker
		}
		tx.Enqueue(checkpointWebhookJob{receiver, approval.NewID("msg")}, time.Time{})
		return tx.SetSetting(ctx, setting, tx.Now.Format(time.RFC3339Nano))
	})
}

// checkpointDue does not wait for a time that a wrong clock has put far ahead.
func checkpointDue(ctx context.Context, q store.Queries, setting string, now time.Time) (bool, error) {
	text, err := q.Setting(ctx, setting)
	if err != nil || text == "" {
		return err == nil, err
	}
	last, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return false, fmt.Errorf("read the setting %q: %w", setting, err)
	}
	return now.Sub(last).Abs() >= checkpointPeriod, nil
}

func (n *notifier) sendCheckpoint(ctx context.Context, job *river.Job[checkpointWebhookJob]) error {
	to, err := n.receiverOf(ctx, job.Args.Receiver, config.LogCheckpoint)
	if err != nil {
		return err
	}
	signed, err := n.Audit.Checkpoint(ctx)
	if err != nil {
		return fmt.Errorf("read the checkpoint: %w", err)
	}
	data := struct {
		Checkpoint string `json:"checkpoint"`
	}{signed}
	return n.deliver(ctx, job.CreatedAt, to, job.Args.ID, webhookBody{Type: config.LogCheckpoint, Timestamp: n.DB.Now(), Data: data})
}

func (n *notifier) checkpointObstacle(_ context.Context, job checkpointWebhookJob) (string, error) {
	return n.receiverObstacle(job.Receiver, config.LogCheckpoint), nil
}
