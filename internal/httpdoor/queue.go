package httpdoor

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"countersign/internal/approval"
	"countersign/internal/turn"
)

// sendTime is how long a client may take over a body. Time in the queue does not count.
const sendTime = time.Minute

// Queued gives every request a place in the queue, and ties its body and its answer
// to that place. A door calls turn.Begin once it knows the user.
func Queued(queue *turn.Queue, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, leave := queue.Enter(r.Context())
		defer leave()
		r = r.WithContext(ctx)
		if r.Body != http.NoBody {
			r.Body = &queuedBody{ReadCloser: r.Body, ctx: ctx, conn: http.NewResponseController(w), declared: r.ContentLength}
		}
		next.ServeHTTP(queuedAnswer{w, ctx}, r)
	})
}

// queuedBody holds no turn while it arrives. Beyond its start it stays in the
// network's buffers until there is room for all of it.
type queuedBody struct {
	io.ReadCloser
	ctx      context.Context
	conn     *http.ResponseController
	declared int64 // -1 if it is not

	received int64
	reserved bool
	deadline time.Time
	err      error // that ended it, io.EOF included
}

func (b *queuedBody) Read(p []byte) (n int, _ error) {
	if b.err == nil {
		b.err = b.prepare()
	}
	if b.err != nil {
		return 0, b.err
	}
	n, b.err = b.ReadCloser.Read(p)
	b.received += int64(n)
	if errors.Is(b.err, io.EOF) {
		turn.Resume(b.ctx)
	}
	return n, b.err
}

func (b *queuedBody) prepare() error {
	switch {
	case b.deadline.IsZero():
		turn.StepAside(b.ctx)
		b.deadline = time.Now().Add(sendTime)
	case b.received > turn.SmallBody && !b.reserved:
		size, left := b.declared, time.Until(b.deadline)
		if size < 0 || size > approval.MaxBody {
			size = approval.MaxBody
		}
		if err := turn.ReserveBody(b.ctx, size); err != nil {
			return err
		}
		b.reserved, b.deadline = true, time.Now().Add(left)
	default:
		return nil
	}
	return b.conn.SetReadDeadline(b.deadline)
}

// queuedAnswer holds no turn while the client reads.
type queuedAnswer struct {
	http.ResponseWriter
	ctx context.Context
}

func (a queuedAnswer) Write(p []byte) (n int, err error) {
	turn.Send(a.ctx, len(p), func() { n, err = a.ResponseWriter.Write(p) })
	return n, err
}

// Unwrap serves http.ResponseController.
func (a queuedAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }
