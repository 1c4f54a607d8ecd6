package engine

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// admit returns the status of a run that its requester starts: queued if they
// already have their share at work. Continuations count, but do not ask.
func (t *thread) admit(ctx context.Context, run approval.Run) (approval.RunStatus, error) {
	limit := t.cfg.Limits.RunsPerRequester
	if limit == 0 {
		return approval.RunRunning, nil
	}
	if err := t.lockRunsOf(ctx, run.Requester); err != nil {
		return "", err
	}
	atWork, err := t.tx.CountAtWork(ctx, run.Requester, limit)
	if err != nil || atWork < limit {
		return approval.RunRunning, err
	}
	t.tx.Enqueue(queueJob{run.ID}, time.Time{})
	return approval.RunQueued, nil
}

func (t *thread) lockRunsOf(ctx context.Context, requester string) error {
	return t.tx.Lock(ctx, "runs "+requester)
}

// StartQueued starts a requester's queued runs, oldest first, while there is
// room. It follows the commit of each run that queues and each that stops, so
// when the two race, at least one of them sees the other.
func (e *Engine) StartQueued(ctx context.Context, requester string) error {
	for {
		next, err := e.db.NextQueued(ctx, requester, e.cfg.Limits.RunsPerRequester)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = e.db.Tx(ctx, func(tx *store.Tx) error { return e.startIfNext(ctx, tx, next) })
		}
		if err != nil {
			return err
		}
	}
}

func (e *Engine) startIfNext(ctx context.Context, tx *store.Tx, seen approval.Run) error {
	t, err := e.lockThread(ctx, tx, seen.ConversationID)
	if err != nil {
		return err
	}
	if err := t.lockRunsOf(ctx, seen.Requester); err != nil {
		return err
	}
	switch next, err := tx.NextQueued(ctx, seen.Requester, e.cfg.Limits.RunsPerRequester); {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return err
	case next.ID != seen.ID:
		return nil // another worker was quicker
	}
	run, err := t.run(ctx, seen.ID)
	if err != nil {
		return err
	}
	// Or a burst of messages, each within the budget when it came, could spend any amount.
	switch err := t.mayAfford(ctx, *run); {
	case approval.CodeOf(err) == approval.OverBudget:
		run.Error = err.Error()
		return t.setStatus(ctx, run, approval.RunFailed)
	case err != nil:
		return err
	}
	return t.setStatus(ctx, run, approval.RunRunning)
}
