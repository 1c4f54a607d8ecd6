package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Stop blocks a tool's or an agent's new calls, and keeps those that wait from
// being approved or started. Requesters see the reason.
func (e *Engine) Stop(ctx context.Context, a approval.Actor, kind approval.StopKind, target, reason string) error {
	return e.switchStop(ctx, a, kind, target, func(tx *store.Tx) (approval.Event, error) {
		reason, err := remark("reason", reason)
		_, isTool := e.tools.Get(target)
		_, isAgent := e.cfg.Agents[target]
		switch {
		case err != nil:
		case kind == approval.StopTool && !isTool || kind == approval.StopAgent && !isAgent:
			err = notFound(string(kind))
		case reason == "":
			err = approval.Errorf(approval.BadRequest, "Give a reason for the stop.").At("reason")
		default:
			err = tx.InsertStop(ctx, approval.Stop{Kind: kind, Name: target, By: a.Email, Reason: reason, At: tx.Now})
			if errors.Is(err, store.ErrNotFound) {
				err = approval.Errorf(approval.Conflict, "The %s %s is already stopped.", kind, target)
			}
		}
		return approval.Event{Type: approval.EventStopped, Detail: withReason(fmt.Sprintf("Stopped the %s %s.", kind, target), reason)}, err
	})
}

// Lift ends a stop.
func (e *Engine) Lift(ctx context.Context, a approval.Actor, kind approval.StopKind, target string) error {
	return e.switchStop(ctx, a, kind, target, func(tx *store.Tx) (approval.Event, error) {
		err := tx.DeleteStop(ctx, kind, name(target))
		if errors.Is(err, store.ErrNotFound) {
			err = approval.Errorf(approval.Conflict, "The %s %s is not stopped.", kind, name(target))
		}
		return approval.Event{Type: approval.EventLifted, Detail: fmt.Sprintf("Lifted the stop on the %s %s.", kind, target)}, err
	})
}

func (e *Engine) switchStop(ctx context.Context, a approval.Actor, kind approval.StopKind, target string, change func(*store.Tx) (approval.Event, error)) error {
	return e.act(ctx, a, approval.ScopeDecide, func(tx *store.Tx, a approval.Actor) error {
		if !e.MayStop(a, kind, target) {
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

// MayStop reports whether the actor may place and lift the stop.
func (e *Engine) MayStop(a approval.Actor, kind approval.StopKind, target string) bool {
	switch kind {
	case approval.StopTool:
		return e.policy.MayAdmin(a.Roles) || e.policy.MayApproveTool(a.Roles, target)
	case approval.StopAgent:
		return e.policy.MayAdmin(a.Roles)
	}
	return false
}

// Stops returns the stops in force. Only staff are told of them.
func (e *Engine) Stops(ctx context.Context, a approval.Actor) ([]approval.Stop, error) {
	if len(e.policy.Authority(a.Roles).Grants) == 0 && !e.policy.MayAdmin(a.Roles) && !e.audits(a) {
		return nil, nil
	}
	return e.db.Stops(ctx)
}

// whyStopped returns "" unless one of the stops covers the call.
func whyStopped(stops []approval.Stop, c approval.Call) string {
	i := slices.IndexFunc(stops, func(s approval.Stop) bool { return s.Covers(c) })
	if i < 0 {
		return ""
	}
	return fmt.Sprintf("The %s %s has been stopped: %s", stops[i].Kind, stops[i].Name, stops[i].Reason)
}
