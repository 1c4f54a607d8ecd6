package engine

import (
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/live"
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
		if err := t.mayAfford(ctx, *run); err != nil {
			return err
		}
		status, err := t.admit(ctx, *run)
		if err != nil {
			return err
		}
		run.Error, run.Retries = "", run.Retries+1
		return t.setStatus(ctx, run, status)
	})
}

// chargingWait is how long Cancel waits for the worker to hang up and say what the request cost.
const chargingWait = time.Second

// Cancel stops the actor's own run while it asks the model or waits to. The
// response is dropped, so none of its calls is proposed.
func (e *Engine) Cancel(ctx context.Context, a approval.Actor, runID string) (approval.Run, error) {
	var was approval.Run
	run, err := e.changeOwnRun(ctx, a, runID, func(t *thread, _ approval.Actor, run *approval.Run) error {
		switch was = *run; {
		case !run.Status.AtWork():
			return approval.Errorf(approval.Conflict, "The run is %s; only one that is asking the model can be cancelled.", run.Status)
		case !run.Cancellable():
			return approval.Errorf(approval.Conflict, "The run is carrying out its calls, which cannot be cancelled. Try again once it asks the model.")
		}
		run.Error = approval.WhyCancelled
		return t.setStatus(ctx, run, approval.RunFailed)
	})
	if err != nil || was.Status == approval.RunQueued || was.Usage.Cost == nil {
		return run, err
	}
	// The requester's next message must find this one in their budget.
	return wait(ctx, e.db.Hub, live.Conversation(run.ConversationID), chargingWait, func(ctx context.Context) (approval.Run, bool, error) {
		run, err := e.Run(ctx, a, runID)
		return run, run.Usage.Spent() != was.Usage.Spent(), err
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
