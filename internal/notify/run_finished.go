package notify

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/config"
	"countersign/internal/conversation"
	"countersign/internal/jobs"
	"countersign/internal/store"
)

// keepRunFinishes is well beyond a delivery's attempts, and the week in which it can be retried by hand.
const keepRunFinishes = 30 * 24 * time.Hour

// runWebhookJob delivers one finish of a run to one receiver.
type runWebhookJob struct {
	Receiver string `json:"receiver"`
	Finish   string `json:"finish"` // also its webhook-id
}

func (runWebhookJob) Kind() string { return "run_webhook" }

func (j runWebhookJob) InsertOpts() river.InsertOpts { return jobs.Delivery(webhookQueue(j.Receiver)) }

// announceRun turns a run's finish into a job for each receiver. Each new finish clears away old ones.
func (n *notifier) announceRun(ctx context.Context, job conversation.FinishJob) error {
	return n.DB.Tx(ctx, func(tx *store.Tx) error {
		for _, id := range n.receivers.wanting(config.RunFinished) {
			tx.Enqueue(runWebhookJob{id, job.Finish}, time.Time{})
		}
		return tx.ForgetRunFinishes(ctx, tx.Now.Add(-keepRunFinishes))
	})
}

func (n *notifier) sendRun(ctx context.Context, job *river.Job[runWebhookJob]) error {
	to, err := n.receiverOf(ctx, job.Args.Receiver, config.RunFinished)
	if err != nil {
		return err
	}
	finish, err := n.DB.RunFinish(ctx, job.Args.Finish)
	if err != nil {
		return store.Missing(err, "run")
	}
	body := webhookBody{Type: config.RunFinished, Timestamp: finish.At, Data: json.RawMessage(finish.Run), CallsOmitted: finish.CallsOmitted}
	return n.deliver(ctx, job.CreatedAt, to, finish.ID, body)
}

func (n *notifier) runObstacle(ctx context.Context, job runWebhookJob) (string, error) {
	if why := n.receiverObstacle(job.Receiver, config.RunFinished); why != "" {
		return why, nil
	}
	_, err := n.DB.RunFinish(ctx, job.Finish)
	if errors.Is(err, store.ErrNotFound) {
		return "Its run was erased, or finished too long ago.", nil
	}
	return "", err
}
