package engine

import (
	"context"
	"errors"
	"strconv"
	"time"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/store"
)

// Claim gives the requester the one go at an allowed or approved external
// call. A revision of 0 means 1.
func (e *Engine) Claim(ctx context.Context, a approval.Actor, callID string, revision int, idempotencyKey string) (approval.Call, error) {
	if revision == 0 {
		revision = 1
	}
	request := Request{"claim", idempotencyKey, []string{callID, strconv.Itoa(revision)}}
	var seen approval.Call
	var fresh freshFacts
	claim := func(tx *Tx, a approval.Actor, c *approval.Call) error {
		seen = *c
		_, err := tx.Once(ctx, a, request, func() (string, error) { return c.ID, tx.claimExternal(ctx, a, c, revision, fresh) })
		return err
	}
	c, err := e.changeCall(ctx, a, approval.ScopeUse, authz.Own, callID, claim)
	if errors.Is(err, errStaleFacts) {
		if fresh, err = e.fetchFacts(ctx, seen); err == nil {
			c, err = e.changeCall(ctx, a, approval.ScopeUse, authz.Own, callID, claim)
		}
	}
	if err == nil && c.Outcome == approval.NotRun { // the last check ended it, and that is committed
		return approval.Call{}, approval.Errorf(approval.IsBlocked, "%s", c.Result)
	}
	return c, err
}

func (tx *Tx) claimExternal(ctx context.Context, a approval.Actor, c *approval.Call, revision int, fresh freshFacts) error {
	if err := claimable(*c, revision, tx.Now); err != nil {
		return err
	}
	present, err := tx.Present(ctx, *c)
	if err := refuseBehind(tx.behindAt(present), err); err != nil {
		return err
	}
	tool, err := tx.claim(ctx, present, c, a.Email, fresh)
	if tool != nil {
		tx.watch(*c, c.Deadline)
	}
	return err
}

func claimable(c approval.Call, revision int, now time.Time) error {
	switch {
	case !c.External:
		return errNotExternal()
	case c.Attempts > 0:
		return approval.Errorf(approval.Conflict, "This call was already claimed.")
	case c.Overdue(now) && (c.Decision.Permits() || c.Decision == approval.Pending) || c.Decision == approval.Expired:
		return approval.ErrExpired(c)
	case !c.Ready():
		return approval.Errorf(approval.Conflict, "This call is %s and %s, so it cannot be claimed.", c.Decision, c.Outcome)
	case revision != c.Revision:
		return approval.ErrStale(c, revision)
	}
	return nil
}

func errNotExternal() error {
	return approval.Errorf(approval.Conflict, "This call's tool is not external: Countersign runs it.")
}

// Report records how a claimed call ended. A late report clears an unknown
// outcome. It also outranks a person who settled it otherwise, and the caller is told of that conflict.
func (e *Engine) Report(ctx context.Context, a approval.Actor, callID string, outcome approval.Outcome, result string) (approval.Call, error) {
	ctx = store.Urgent(ctx) // as its deadline is
	result = approval.Clean(result)
	var settledAs approval.Outcome
	c, err := e.changeCall(ctx, a, approval.ScopeUse, authz.Own, callID, func(tx *Tx, a approval.Actor, c *approval.Call) error {
		switch {
		case !outcome.Conclusive() && outcome != approval.Unknown:
			return approval.Errorf(approval.BadRequest, "outcome must be succeeded, failed or unknown.").At("outcome")
		case !c.External:
			return errNotExternal()
		case c.Attempts == 0:
			return approval.Errorf(approval.Conflict, "This call has not been claimed.")
		case contradictsSettling(*c, outcome):
			settledAs = c.Outcome
			return tx.overrule(ctx, c, outcome, result, a.Email)
		case c.Outcome.Conclusive():
			return approval.Errorf(approval.Conflict, "This call already %s.", c.Outcome)
		case outcome == approval.Unknown && c.Outcome == approval.Unknown && c.Result != whyNoAnswer:
			return nil // a repeat: only the deadline's words give way to the caller's
		}
		return tx.save(ctx, c, tx.ended(*c, outcome, result), approval.Event{Type: approval.EventFinished, Actor: a.Email})
	})
	if err == nil && settledAs != "" {
		return approval.Call{}, approval.Errorf(approval.Conflict,
			"A person had already settled this call as %s, and may have acted on that. Your report that it %s is recorded, and stands.", settledAs, outcome)
	}
	return c, err
}
