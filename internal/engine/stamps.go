package engine

import (
	"context"

	"countersign/internal/approval"
)

// CallStamps tells cheaply what Calls would list, and which of those have changed.
func (e *Engine) CallStamps(ctx context.Context, a approval.Actor, f approval.CallFilter) (approval.StampPage, error) {
	return e.db.CallStamps(ctx, e.readerOf(a, f.View), tidy(f))
}
