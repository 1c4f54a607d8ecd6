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
//
// Everyone waits for a ticket, and there are as many tickets as places. Urgent
// work needs none, so it gets the next free place however long the line is.
type line struct {
	awaited         string
	tickets, places chan struct{}
	patience        time.Duration
	movedAt         atomic.Pointer[time.Time]
}

func newLine(awaited string, places int, patience time.Duration) *line {
	return &line{awaited: awaited, tickets: make(chan struct{}, places), places: make(chan struct{}, places), patience: patience}
}

type urgentKey struct{}

// Urgent lets the statements under ctx go ahead of those that wait for a connection or a lock.
// It is for short work that a person waits for, or that is due at a set time.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// do does the work when its turn comes.
func (l *line) do(ctx context.Context, work func() error) error {
	leave, err := l.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	err = work()
	l.noteResult(err)
	return err
}

func (l *line) enter(ctx context.Context) (leave func(), err error) {
	arrived := time.Now()
	if ctx.Value(urgentKey{}) != nil {
		return func() { <-l.places }, l.take(ctx, l.places, arrived)
	}
	if err := l.take(ctx, l.tickets, arrived); err != nil {
		return nil, err
	}
	if err := l.take(ctx, l.places, arrived); err != nil {
		<-l.tickets
		return nil, err
	}
	return func() { <-l.places; <-l.tickets }, nil
}

func (l *line) take(ctx context.Context, from chan<- struct{}, arrived time.Time) error {
	select {
	case from <- struct{}{}:
		return nil
	default:
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go l.watch(ctx, arrived, giveUp) // a timer in the select below would cost the place in line
	select {
	case from <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *line) watch(ctx context.Context, arrived time.Time, giveUp context.CancelCauseFunc) {
	for l.timeLeft(ctx, arrived) > 0 {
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
