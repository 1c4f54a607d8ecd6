package notify

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/jobs"
)

const (
	maxError  = 500
	stopGrace = 3 * time.Second
)

// delivery works the jobs that send something to another system.
type delivery[T river.JobArgs] struct {
	river.WorkerDefaults[T]
	send func(context.Context, *river.Job[T]) error
	log  *slog.Logger
}

func addDelivery[T river.JobArgs](workers *river.Workers, log *slog.Logger, send func(context.Context, *river.Job[T]) error) {
	river.AddWorker(workers, &delivery[T]{send: send, log: log})
}

func (d *delivery[T]) Work(ctx context.Context, job *river.Job[T]) error {
	err := d.send(ctx, job)
	if err == nil || approval.CodeOf(err) == approval.NotFound {
		return nil // sent, or what it was about is gone
	}
	if jobs.Snoozed(err) || ctx.Err() != nil {
		return err
	}
	d.log.WarnContext(ctx, "notification not delivered", "kind", job.Kind, "job_id", job.ID, "attempt", job.Attempt, "error", jobs.Cause(err.Error()))
	return err
}

// withGrace lets a post that is under way when the server stops be answered, or it would go again.
func withGrace(ctx context.Context) (_ context.Context, done func()) {
	lasting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, giveUp) })
	return lasting, func() { stop(); giveUp() }
}

// withoutSecrets makes an error fit to record, though the other side may have quoted our secrets in it.
func withoutSecrets(err error, secrets ...string) error {
	text := err.Error()
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return errors.New(oneLine(text, maxError))
}
