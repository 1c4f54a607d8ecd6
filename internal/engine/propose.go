package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/store"
)

// ProposeStep proposes, in place, the drafted calls of one model response in a locked
// conversation. Waiting is the calls of its earlier pauses that may yet run.
func (tx *Tx) ProposeStep(ctx context.Context, calls, waiting []approval.Call) error {
	for i, c := range calls {
		if !failedEarly(c) && slices.ContainsFunc(waiting, func(earlier approval.Call) bool { return repeats(c, earlier) }) {
			calls[i] = blocked(c, "The same call is already waiting for a decision.")
		}
	}
	return tx.propose(ctx, calls)
}

func repeats(c, earlier approval.Call) bool {
	if c.Tool != earlier.Tool {
		return false
	}
	args := c.Arguments.Canonical()
	return args == earlier.OriginalArguments.Canonical() || args == earlier.Arguments.Canonical()
}

// propose gives a step's drafted calls their verdicts, and records them all.
func (tx *Tx) propose(ctx context.Context, calls []approval.Call) error {
	present, err := tx.Present(ctx, calls[0]) // a stop that comes while this waits for a lock is left to the last check
	if err != nil {
		return err
	}
	needs, err := tx.judge(ctx, present, calls)
	if err != nil {
		return err
	}
	used, err := tx.useStanding(ctx, calls, needs)
	if err != nil {
		return err
	}
	staff, err := tx.rosterFor(ctx, present, calls...) // now, since the requester's other proposals wait for the lock below
	if err != nil {
		return err
	}
	if err := tx.limitPending(ctx, calls); err != nil {
		return err
	}
	for i := range calls {
		calls[i] = tx.opened(calls[i])
	}
	tx.setDeadline(calls, needs)
	for i := range calls {
		if err := tx.insert(ctx, &calls[i], used[i]); err != nil {
			return err
		}
		if err := tx.attend(ctx, staff, &calls[i]); err != nil {
			return err
		}
	}
	return nil
}

// setDeadline gives the calls that will wait the shortest of their lifetimes.
func (tx *Tx) setDeadline(calls []approval.Call, needs []need) {
	lifetime := config.Never
	var waiting []*approval.Call
	for i, c := range calls {
		if c.Outcome == approval.Waiting && (c.Held() || c.External) {
			lifetime, waiting = min(lifetime, cmp.Or(needs[i].ttl, tx.Policy.Agent(c.Agent).Approvals.TTL)), append(waiting, &calls[i])
		}
	}
	if lifetime == config.Never {
		return
	}
	for _, c := range waiting {
		c.ExpiresAt = tx.Now.Add(lifetime)
	}
	tx.watch(*waiting[0], waiting[0].ExpiresAt)
}

// judge gives each call what it needs, in order, and returns those needs.
func (tx *Tx) judge(ctx context.Context, present store.Present, calls []approval.Call) (needs []need, err error) {
	roles := requesterRoles(present, calls[0])
	for i := range calls {
		calls[i].RequestedAt, calls[i].RequesterRoles = tx.Now, roles
		calls[i] = prepared(tx.Policy, calls[i])
	}
	if err := tx.lockTotals(ctx, slices.DeleteFunc(slices.Clone(calls), failedEarly)); err != nil {
		return nil, err
	}
	needs, w := make([]need, len(calls)), tx.upToNow()
	for i, c := range calls {
		if failedEarly(c) {
			continue
		}
		if stop := approval.Stopped(present.Stops, c); stop != nil {
			calls[i] = blocked(c, stop.Error())
			continue
		}
		if needs[i], err = tx.need(ctx, c, w); err != nil {
			return nil, err
		}
		calls[i] = needs[i].replace(c)
		if needs[i].Verdict != approval.VerdictBlock && i+1 < len(calls) {
			w.add(tx.Policy, c)
		}
	}
	return needs, nil
}

// limitPending keeps one requester from flooding the inbox. A model's call
// must have a result, so it is blocked; a caller from outside can try later.
func (tx *Tx) limitPending(ctx context.Context, calls []approval.Call) error {
	limit, requester := tx.Policy.Config.Limits.PendingPerRequester, calls[0].Requester
	if limit == 0 || !slices.ContainsFunc(calls, approval.Call.Held) {
		return nil
	}
	if err := tx.Lock(ctx, "pending "+requester); err != nil {
		return err
	}
	pending, err := tx.CountPending(ctx, requester)
	if err != nil {
		return err
	}
	for i, c := range calls {
		if !c.Held() {
			continue
		}
		if pending++; pending > limit {
			why := fmt.Sprintf("The requester already has %d calls waiting for a decision, the limit (pending_per_requester).", limit)
			if c.ConversationID == "" {
				return approval.Errorf(approval.RateLimited, "%s", why)
			}
			calls[i] = blocked(c, why)
		}
	}
	return nil
}

// opened returns a judged call with its first decision and outcome.
func (tx *Tx) opened(c approval.Call) approval.Call {
	switch {
	case c.Decision == approval.Invalid:
		return tx.turnedDown(c, approval.Invalid, "It was invalid and did not run. "+c.Reason)
	case c.Verdict == approval.VerdictBlock:
		return tx.turnedDown(c, approval.Blocked, withReason("It was blocked and did not run.", c.Reason))
	case c.Verdict == approval.VerdictAllow:
		c.Decision, c.DecidedAt = approval.Allowed, tx.Now
	case c.StandingID() != "":
		c.Decision, c.DecidedAt = approval.Approved, tx.Now
	default:
		c.Decision = approval.Pending
	}
	c.Outcome = approval.Waiting
	return c
}

// insert records a new call, and the use of a standing approval if it had one.
func (tx *Tx) insert(ctx context.Context, c *approval.Call, used approval.Standing) error {
	if err := tx.InsertCall(ctx, *c); err != nil {
		return err
	}
	if c.Outcome == approval.Waiting {
		if err := addToTotals(ctx, tx.Tx, tx.Policy, *c); err != nil {
			return err
		}
	}
	tx.dispatch(*c)
	if err := tx.record(approval.Call{}, *c, approval.Event{Type: approval.EventProposed, Actor: cmp.Or(c.Via, c.Requester)}); err != nil {
		return err
	}
	if used.ID == "" {
		return nil
	}
	return tx.recordUse(*c, used)
}
