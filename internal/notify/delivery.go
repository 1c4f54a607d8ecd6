package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
)

const (
	// postTimeout and the first wait keep the first retry within 30 s of the first attempt.
	postTimeout = 15 * time.Second
	maxError    = 500
	maxAnswer   = 64 << 10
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
		return nil // or else what it was about is gone
	}
	if _, early := errors.AsType[*river.JobSnoozeError](err); early || ctx.Err() != nil {
		return err
	}
	d.log.WarnContext(ctx, "notification not delivered", "kind", job.Kind, "job_id", job.ID, "attempt", job.Attempt, "error", err)
	return err
}

// post sends JSON, and follows no redirect. Its error names only the host,
// since the rest of such a URL is often the credential.
func post(ctx context.Context, to *url.URL, header http.Header, body []byte) error {
	if err := request(ctx, to, header, body); err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return hidden(fmt.Errorf("sending to %s: %w", to.Host, err), strings.Trim(to.EscapedPath(), "/"), to.RawQuery)
	}
	return nil
}

func request(ctx context.Context, to *url.URL, header http.Header, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = header
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "Countersign")
	client := http.Client{
		Timeout:       postTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, maxAnswer) // only so that the connection can be used again
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}

// hidden makes an error fit to record, though the other side may have quoted our secrets in it.
func hidden(err error, secrets ...string) error {
	text := err.Error()
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return errors.New(line(text, maxError))
}
