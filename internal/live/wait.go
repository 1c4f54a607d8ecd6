package live

import (
	"context"
	"time"

	"countersign/internal/turn"
)

// pollInterval bounds the delay when a wake-up from another server is lost.
const pollInterval = 2 * time.Second

// Wait reads a record again whenever the topic changes, until read says that it
// is done, the time is up or ctx ends. It returns the last reading.
func Wait[T any](ctx context.Context, hub *Hub, topic Topic, limit time.Duration, read func(context.Context) (v T, done bool, err error)) (T, error) {
	changed := hub.Subscribe(topic)
	defer changed.Close()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		v, done, err := read(context.WithoutCancel(ctx))
		if done || err != nil || ctx.Err() != nil {
			return v, err
		}
		turn.StepAside(ctx)
		select {
		case <-changed.C:
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
		turn.Resume(ctx)
	}
}

// Sleep reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
