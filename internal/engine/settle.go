package engine

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Settle records what a person found out about a call whose outcome was unknown.
func (e *Engine) Settle(ctx context.Context, a approval.Actor, callID string, outcome approval.Outcome, reason string) (approval.Call, error) {
	c, err := e.changeCall(ctx, a, approval.ScopeDecide, callID, func(s *step, a approval.Actor, c *approval.Call) error {
		if _, err := e.mayReview(a, *c); err != nil {
			return err
		}
		reason, err := remark("reason", reason)
		switch {
		case err != nil:
			return err
		case !conclusive(outcome):
			return errInconclusive()
		case reason == "":
			return approval.Errorf(approval.BadRequest, "Give a reason: how do you know what happened?").At("reason")
		case c.SettledBy != "":
			return approval.Errorf(approval.Conflict, "This call was already settled as %s by %s.", c.Outcome, c.SettledBy)
		case c.Outcome != approval.Unknown:
			return approval.Errorf(approval.Conflict, "The outcome is %s; only an unknown one can be settled.", c.Outcome)
		}
		next := s.ended(*c, outcome, withReason("A person settled it as "+string(outcome)+".", reason))
		next.SettledBy = a.Email
		return s.save(ctx, c, next, approval.Event{Type: approval.EventSettled, Actor: a.Email, Detail: reason})
	})
	return c, e.logRefusal(ctx, a, callID, err)
}

func conclusive(o approval.Outcome) bool { return o == approval.Succeeded || o == approval.Failed }

func errInconclusive() error {
	return approval.Errorf(approval.BadRequest, "outcome must be succeeded or failed.").At("outcome")
}

// changeCall locks a call, changes it, and returns it as the actor may see it.
func (e *Engine) changeCall(ctx context.Context, a approval.Actor, scope approval.Scope, id string,
	change func(*step, approval.Actor, *approval.Call) error,
) (approval.Call, error) {
	var changed approval.Call
	err := e.act(ctx, a, scope, func(tx *store.Tx, a approval.Actor) error {
		seen, err := tx.Call(ctx, name(id))
		if err != nil {
			return missing(err, "call")
		}
		s, c, err := e.lockStep(ctx, tx, seen)
		if err != nil {
			return err
		}
		if err := change(s, a, c); err != nil {
			return err
		}
		changed = e.shown(a, *c)
		return nil
	})
	if err != nil {
		return approval.Call{}, err
	}
	return changed, nil
}
