package conversation

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/store"
)

// admit returns the status of a run that its requester starts: queued if they
// already have their share at work. Continuations count, but do not ask.
func (l *locked) admit(ctx context.Context, run approval.Run) (approval.RunStatus, error) {
	limit := l.tx.Policy.Config.Limits.RunsPerRequester
	if limit == 0 {
		return approval.RunRunning, nil
	}
	if err := l.lockRunsOf(ctx, run.Requester); err != nil {
		return "", err
	}
	atWork, err := l.tx.CountAtWork(ctx, run.Requester, limit)
	if err != nil || atWork < limit {
		return approval.RunRunning, err
	}
	l.tx.Enqueue(queueJob{run.ID}, time.Time{})
	return approval.RunQueued, nil
}

func (l *locked) lockRunsOf(ctx context.Context, requester string) error {
	return l.tx.Lock(ctx, "runs "+requester)
}

// StartQueued starts a requester's queued runs, oldest first, while there is
// room. It follows the commit of each run that queues and each that stops, so
// when the two race, at least one of them sees the other.
func (s *Service) StartQueued(ctx context.Context, requester string) error {
	for {
		p := s.policy.Snapshot()
		next, err := s.db.NextQueued(ctx, requester, p.Config.Limits.RunsPerRequester)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = s.engine.Tx(ctx, p, func(tx *engine.Tx) error { return startIfNext(ctx, tx, next) })
		}
		if errors.Is(err, errStartedElsewhere) {
			return nil // that worker goes on to the next; all racing for each run would take quadratic time
		} else if err != nil {
			return err
		}
	}
}

var errStartedElsewhere = errors.New("another worker has started the run")

func startIfNext(ctx context.Context, tx *engine.Tx, seen approval.Run) error {
	l, run, err := lockRun(ctx, tx, seen)
	if err != nil {
		return err
	}
	if run.Status != approval.RunQueued && run.Status != approval.RunFailed {
		return errStartedElsewhere
	}
	if err := l.lockRunsOf(ctx, seen.Requester); err != nil {
		return err
	}
	switch next, err := tx.NextQueued(ctx, seen.Requester, tx.Policy.Config.Limits.RunsPerRequester); {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return err
	case next.ID != seen.ID:
		return nil // it was cancelled, or the room is gone
	}
	// Or a burst of messages, each within the budget when it came, could spend any amount.
	switch err := l.mayAfford(ctx, *run); {
	case approval.CodeOf(err) == approval.OverBudget:
		run.Error = err.Error()
		return l.setStatus(ctx, run, approval.RunFailed)
	case err != nil:
		return err
	}
	return l.setStatus(ctx, run, approval.RunRunning)
}
