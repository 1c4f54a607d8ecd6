package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"countersign/internal/approval"
)

// line admits a few at a time, in order of arrival. Its deadline runs from when
// someone last got through, so a long line that moves is only slow, while one
// that stands still fails.
type line struct {
	awaited  string
	inside   chan struct{}
	patience time.Duration
	movedAt  atomic.Pointer[time.Time]
}

func newLine(awaited string, places int, patience time.Duration) *line {
	return &line{awaited: awaited, inside: make(chan struct{}, places), patience: patience}
}

// do does the work when its turn comes.
func (l *line) do(ctx context.Context, work func() error) error {
	if err := l.enter(ctx); err != nil {
		return err
	}
	defer l.leave()
	err := work()
	l.noteResult(err)
	return err
}

func (l *line) enter(ctx context.Context) error {
	select {
	case l.inside <- struct{}{}:
		return nil
	default:
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go l.watch(ctx, giveUp) // a timer in the select below would cost the place in line
	select {
	case l.inside <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *line) leave() { <-l.inside }

func (l *line) watch(ctx context.Context, giveUp context.CancelCauseFunc) {
	for arrived := time.Now(); l.timeLeft(ctx, arrived) > 0; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.timeLeft(ctx, arrived)):
		}
	}
	giveUp(l.stalled())
}

// noteResult counts any answer of the database's as a move.
func (l *line) noteResult(err error) {
	if !errors.Is(err, ErrNoAnswer) {
		l.movedAt.Store(new(time.Now()))
	}
}

func (l *line) timeLeft(ctx context.Context, arrived time.Time) time.Duration {
	since := arrived
	if moved := l.movedAt.Load(); moved != nil && moved.After(since) {
		since = *moved
	}
	return allowance(ctx, l.patience) - time.Since(since)
}

func (l *line) stalled() error {
	return fmt.Errorf("%w: gave up waiting for %s", approval.ErrNoDatabase, l.awaited)
}
