package engine

import (
	"context"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/authz"
)

// Settle records what a person found out about a call whose outcome was unknown.
func (e *Engine) Settle(ctx context.Context, a approval.Actor, callID string, outcome approval.Outcome, reason string) (approval.Call, error) {
	c, err := e.changeCall(ctx, a, approval.ScopeDecide, authz.Review, callID, func(tx *Tx, a approval.Actor, c *approval.Call) error {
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
		if err := tx.requireCurrent(ctx); err != nil { // no last check follows
			return err
		}
		next := tx.ended(*c, outcome, withReason("A person settled it as "+string(outcome)+".", reason))
		next.SettledBy = a.Email
		return tx.save(ctx, c, next, approval.Event{Type: approval.EventSettled, Actor: a.Email, Detail: reason})
	})
	return c, e.logRefusal(ctx, a, callID, err)
}

func conclusive(o approval.Outcome) bool { return o == approval.Succeeded || o == approval.Failed }

func errInconclusive() error {
	return approval.Errorf(approval.BadRequest, "outcome must be succeeded or failed.").At("outcome")
}

// contradictsSettling reports whether a late answer says the opposite of what a person settled.
func contradictsSettling(c approval.Call, answer approval.Outcome) bool {
	return c.SettledBy != "" && conclusive(answer) && answer != c.Outcome
}

// overrule records such an answer. The tool knows best what it did; the log keeps both.
func (tx *Tx) overrule(ctx context.Context, c *approval.Call, outcome approval.Outcome, result, actor string) error {
	detail := fmt.Sprintf("The answer came late: it %s, though %s had settled it as %s.", outcome, c.SettledBy, c.Outcome)
	next := tx.ended(*c, outcome, result)
	next.SettledBy = ""
	return tx.save(ctx, c, next, approval.Event{Type: approval.EventFinished, Actor: actor, Detail: detail})
}
