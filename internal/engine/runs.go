package engine

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Dismiss withdraws the held calls of the actor's own paused run. The model
// hears of it with the next message.
func (e *Engine) Dismiss(ctx context.Context, a approval.Actor, runID string) (approval.Run, error) {
	return e.changeOwnRun(ctx, a, runID, func(t *thread, a approval.Actor, run *approval.Run) error {
		if run.Status != approval.RunPaused {
			return errNotPaused(run)
		}
		s, err := t.step(ctx, run.OpenStep)
		if err != nil {
			return err
		}
		return s.dismiss(ctx, a)
	})
}

func (s *step) dismiss(ctx context.Context, a approval.Actor) error {
	if err := s.withdraw(ctx, a); err != nil {
		return err
	}
	return s.thread.setStatus(ctx, s.run, approval.RunDismissed)
}

func (s *step) withdraw(ctx context.Context, a approval.Actor) error {
	return s.abandon(ctx, approval.Withdrawn, approval.Event{Type: approval.EventWithdrawn, Actor: a.Email}, whyWithdrawn)
}

func errNotPaused(run *approval.Run) error {
	return approval.Errorf(approval.NotPaused, "The run is %s, not paused.", run.Status)
}

// Retry asks the model again for the actor's own failed run. Its calls have
// their results already, so no tool runs twice.
func (e *Engine) Retry(ctx context.Context, a approval.Actor, runID string) (approval.Run, error) {
	return e.changeOwnRun(ctx, a, runID, func(t *thread, a approval.Actor, run *approval.Run) error {
		if _, err := e.partyOf(a, run.Agent, run.Requester); err != nil {
			return err
		}
		runs, err := t.tx.Runs(ctx, run.ConversationID)
		switch {
		case err != nil:
			return err
		case run.Status != approval.RunFailed:
			return approval.Errorf(approval.Conflict, "The run is %s; only a failed one can be retried.", run.Status)
		case runs[len(runs)-1].ID != run.ID:
			return approval.Errorf(approval.Conflict, "Only a conversation's latest run can be retried.")
		}
		run.Error = ""
		return t.setStatus(ctx, run, approval.RunRunning)
	})
}

func (e *Engine) changeOwnRun(ctx context.Context, a approval.Actor, id string, change func(*thread, approval.Actor, *approval.Run) error) (approval.Run, error) {
	seen, err := e.Run(ctx, a, id)
	if err != nil {
		return seen, err
	}
	if !seen.BelongsTo(a.Email) {
		return approval.Run{}, approval.Errorf(approval.Forbidden, "Only the requester can do this.")
	}
	err = e.act(ctx, a, approval.ScopeUse, func(tx *store.Tx, a approval.Actor) error {
		t, err := e.lockThread(ctx, tx, seen.ConversationID)
		if err != nil {
			return err
		}
		run, err := t.run(ctx, id)
		if err != nil {
			return err
		}
		return change(t, a, run)
	})
	if err != nil {
		return approval.Run{}, err
	}
	return e.Run(ctx, a, id)
}
