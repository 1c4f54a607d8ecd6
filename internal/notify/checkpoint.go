package notify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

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

// QueueCheckpoints starts a delivery to each webhook and address whose checkpoint is due. Every
// replica may call it, as often as it likes; without such a receiver it does not touch the database.
func (d Deps) QueueCheckpoints(ctx context.Context) error {
	cfg := d.Policy.Snapshot().Config.Notify
	if !cfg.Wants(config.LogCheckpoint) && len(cfg.Checkpoints.To) == 0 || d.Replica.Behind() {
		return nil
	}
	receivers, err := newReceivers(cfg.Webhooks)
	if err != nil {
		return err
	}
	var errs []error
	period := cfg.Checkpoints.Period()
	for _, id := range receivers.wanting(config.LogCheckpoint) {
		errs = append(errs, d.queueCheckpoint(ctx, id, period, checkpointWebhookJob{id, approval.NewID("msg")}))
	}
	for _, address := range cfg.Checkpoints.To {
		id := addressID(address)
		errs = append(errs, d.queueCheckpoint(ctx, id, period, checkpointEmailJob{id}))
	}
	return errors.Join(errs...)
}

func (d Deps) queueCheckpoint(ctx context.Context, receiver string, period time.Duration, job store.JobArgs) error {
	return d.DB.OnceEvery(ctx, store.CheckpointQueuedAt+receiver, period, func(tx *store.Tx) (bool, error) {
		return jobs.Repeat(ctx, tx, job, receiver)
	})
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
