package conversation

import (
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/live"
)

// Dismiss withdraws the held calls of the actor's own paused run. The model
// hears of it with the next message.
func (s *Service) Dismiss(ctx context.Context, a approval.Actor, runID string) (approval.Run, error) {
	return s.changeOwnRun(ctx, a, runID, func(l *locked, a approval.Actor, run *approval.Run) error {
		if run.Status != approval.RunPaused {
			return approval.ErrNotPaused(*run)
		}
		_, err := l.dismiss(ctx, a, run)
		return err
	})
}

// askAgain gives the model something to answer when a continuation has spoken since the run failed.
const askAgain = fromTheGate + "An earlier answer of yours was cut off, and the user has asked you to try again. " +
	"Answer whatever is still open of their latest message. Do not repeat a call that you have made since."

// Retry asks the model again for the actor's own failed run. Its calls have
// their results already, so no tool runs twice.
func (s *Service) Retry(ctx context.Context, a approval.Actor, runID string) (approval.Run, error) {
	return s.changeOwnRun(ctx, a, runID, func(l *locked, a approval.Actor, run *approval.Run) error {
		if _, err := engine.PartyOf(l.tx.Policy, a, run.Agent, run.Requester); err != nil {
			return err
		}
		runs, err := l.tx.LatestRuns(ctx, run.ConversationID)
		switch latest, _ := approval.LatestFailure(runs); {
		case err != nil:
			return err
		case run.Status != approval.RunFailed:
			return approval.Errorf(approval.Conflict, "The run is %s; only a failed one can be retried.", run.Status)
		case latest.ID != run.ID:
			return approval.Errorf(approval.Conflict, "Only the latest run that has failed since the last message can be retried.")
		case l.find(atWork) != nil:
			return approval.Errorf(approval.Conflict, "The agent is at work in this conversation. Try again once it has answered.")
		}
		if err := l.mayAfford(ctx, *run); err != nil {
			return err
		}
		status, err := l.admit(ctx, *run)
		if err != nil {
			return err
		}
		if err := l.tellChanges(ctx, nil); err != nil {
			return err
		}
		if overtaken := runs[len(runs)-1].ID != run.ID; overtaken {
			if err := l.addNote(ctx, run.ID, askAgain); err != nil {
				return err
			}
		}
		run.Error, run.Retries = "", run.Retries+1
		return l.setStatus(ctx, run, status)
	})
}

// chargingWait is how long Cancel waits for the worker to hang up and say what the request cost.
const chargingWait = time.Second

// Cancel stops the actor's own run while it asks the model or waits to. The
// response is dropped, so none of its calls is proposed.
func (s *Service) Cancel(ctx context.Context, a approval.Actor, runID string) (approval.Run, error) {
	var was approval.Run
	run, err := s.changeOwnRun(ctx, a, runID, func(l *locked, _ approval.Actor, run *approval.Run) error {
		switch was = *run; {
		case !run.Status.AtWork():
			return approval.Errorf(approval.Conflict, "The run is %s; only one that is asking the model can be cancelled.", run.Status)
		case !run.Cancellable():
			return approval.Errorf(approval.Conflict, "The run is carrying out its calls, which cannot be cancelled. Try again once it asks the model.")
		}
		run.Error = approval.WhyCancelled
		return l.setStatus(ctx, run, approval.RunFailed)
	})
	if err != nil || was.Status == approval.RunQueued || was.Usage.Cost == nil {
		return run, err
	}
	// The requester's next message must find this one in their budget.
	return live.Wait(ctx, s.db.Hub, live.Conversation(run.ConversationID), chargingWait, func(ctx context.Context) (approval.Run, bool, error) {
		run, err := s.inbox.Run(ctx, a, runID)
		return run, run.Usage.Spent() != was.Usage.Spent(), err
	})
}

func (s *Service) changeOwnRun(ctx context.Context, a approval.Actor, id string, change func(*locked, approval.Actor, *approval.Run) error) (approval.Run, error) {
	seen, err := s.inbox.Run(ctx, a, id)
	if err != nil {
		return seen, err
	}
	if !seen.OwnedBy(a) {
		return approval.Run{}, approval.Errorf(approval.Forbidden, "Only the requester can do this.")
	}
	err = s.engine.Act(ctx, s.policy.Snapshot(), a, approval.ScopeUse, func(tx *engine.Tx, a approval.Actor) error {
		l, run, err := lockRun(ctx, tx, seen)
		if err != nil {
			return err
		}
		return change(l, a, run)
	})
	if err != nil {
		return approval.Run{}, err
	}
	return s.inbox.Run(ctx, a, id)
}
