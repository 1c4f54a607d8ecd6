package engine

import (
	"context"
	"errors"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Stop blocks a tool's or an agent's new calls, and keeps those that wait from
// being approved or started. Requesters see the reason.
func (e *Engine) Stop(ctx context.Context, a approval.Actor, kind approval.StopKind, target, reason string) error {
	return e.switchStop(ctx, a, kind, target, func(tx *Tx) (approval.Event, error) {
		reason, err := remark("reason", reason)
		_, isTool := tx.Policy.Tools.Get(target)
		_, isAgent := tx.Policy.Config.Agents[target]
		switch {
		case err != nil:
		case kind == approval.StopTool && !isTool || kind == approval.StopAgent && !isAgent:
			err = approval.ErrNoSuch(string(kind))
		case reason == "":
			err = approval.Errorf(approval.BadRequest, "Give a reason for the stop.").At("reason")
		default:
			err = tx.InsertStop(ctx, approval.Stop{Kind: kind, Name: target, By: a.Email, Reason: reason, At: tx.Now})
			if errors.Is(err, store.ErrChanged) {
				err = approval.Errorf(approval.Conflict, "The %s %s is already stopped.", kind, target)
			}
		}
		return approval.Event{Type: approval.EventStopped, Detail: withReason(fmt.Sprintf("Stopped the %s %s.", kind, target), reason)}, err
	})
}

// Lift ends a stop.
func (e *Engine) Lift(ctx context.Context, a approval.Actor, kind approval.StopKind, target string) error {
	return e.switchStop(ctx, a, kind, target, func(tx *Tx) (approval.Event, error) {
		if err := tx.requireCurrent(ctx); err != nil { // the actor may have lost their grant
			return approval.Event{}, err
		}
		err := tx.DeleteStop(ctx, kind, approval.Name(target))
		if errors.Is(err, store.ErrNotFound) {
			err = approval.Errorf(approval.Conflict, "The %s %s is not stopped.", kind, approval.Name(target))
		}
		return approval.Event{Type: approval.EventLifted, Detail: fmt.Sprintf("Lifted the stop on the %s %s.", kind, target)}, err
	})
}

func (e *Engine) switchStop(ctx context.Context, a approval.Actor, kind approval.StopKind, target string, change func(*Tx) (approval.Event, error)) error {
	return e.Act(store.Urgent(ctx), e.policy.Snapshot(), a, approval.ScopeDecide, func(tx *Tx, a approval.Actor) error {
		if !tx.Policy.Roles.MayStop(a.Roles, kind, target) {
			return approval.Errorf(approval.Forbidden, "An administrator can stop and restart any tool or agent; a reviewer, the tools that they may approve.")
		}
		event, err := change(tx)
		if err != nil {
			return err
		}
		event.Actor, event.Subject = a.Email, target
		_, err = tx.Log(event)
		return err
	})
}
