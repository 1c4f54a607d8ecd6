package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/policy"
)

// Replay judges the calls recorded since from under this engine's rules, as
// they were first proposed and with their stored facts. It runs nothing. Calls
// that no rule decided, such as invalid or stopped ones, are passed over.
func (e *Engine) Replay(ctx context.Context, from time.Time, visit func(recorded, replayed approval.Call)) error {
	r := replay{policy: e.policy.Snapshot(), earlier: map[string][]approval.Call{}}
	after := approval.Call{RequestedAt: from.Add(-r.policy.Rules.LongestWindow())}
	for {
		calls, err := e.db.CallsAfter(ctx, after, batchSize)
		if err != nil || len(calls) == 0 {
			return err
		}
		for _, c := range calls {
			if c.Decision == approval.Invalid || c.Requester == approval.Erased {
				continue
			}
			proposed, err := e.asProposed(ctx, c)
			if err != nil {
				return err
			}
			c.Facts = proposed.Facts
			replayed := r.judge(c)
			if judgedByRules(proposed) && !c.RequestedAt.Before(from) {
				visit(proposed, replayed)
			}
		}
		after = calls[len(calls)-1]
	}
}

// judgedByRules is false for a call that was stopped, or held only for a warning.
func judgedByRules(c approval.Call) bool {
	reason, _ := approval.SplitWarnings(c.Reason)
	return c.Rule != "" || c.Verdict == approval.VerdictReview && reason != ""
}

// asProposed returns a call as the log first saw it, since a review judges it anew and an escalation adds reviewers.
func (e *Engine) asProposed(ctx context.Context, c approval.Call) (approval.Call, error) {
	if len(c.Reviews) == 0 && c.EscalatedAt.IsZero() {
		return c, nil
	}
	event, err := e.db.Proposal(ctx, c.ID)
	if err != nil {
		return c, fmt.Errorf("read the proposal of call %s: %w", c.ID, err)
	}
	return *event.Call, nil
}

// replay keeps the totals of the calls that it has judged.
type replay struct {
	policy  *policy.Snapshot
	earlier map[string][]approval.Call // by the key of a total
}

// judge judges one call against the earlier ones, and adds it to them.
func (r replay) judge(c approval.Call) approval.Call {
	first, unprepared := r.policy.Tools.Settings(c.Tool).Prepare(r.asOf(c, c.RequestedAt))
	first.Team = r.policy.Tools.TeamOf(first)
	sums := r.policy.Rules.Totals(first)
	for i, total := range sums {
		for _, other := range r.earlier[total.Key] {
			over := other.Outcome == approval.NotRun || other.Outcome == approval.Failed
			if c.RequestedAt.Sub(other.RequestedAt) < total.Within && (!over || other.FinishedAt.After(c.RequestedAt)) {
				sums[i] = sums[i].Plus(r.asOf(other, c.RequestedAt).Amount, other.Currency)
			}
		}
	}
	c.Currency = first.Currency
	reach := r.policy.Rules.LongestWindow()
	for _, total := range sums {
		r.earlier[total.Key] = append(slices.DeleteFunc(r.earlier[total.Key], func(other approval.Call) bool {
			return other.ID == c.ID || c.RequestedAt.Sub(other.RequestedAt) > reach
		}), c)
	}
	if tool, ok := r.policy.Tools.Get(c.Tool); ok {
		if _, err := tool.Validate(string(first.Arguments)); err != nil {
			return invalid(first, err.Error())
		}
	} else if _, served := r.policy.Config.ServerOf(c.Tool); !served {
		return invalid(first, "The tool is not configured.")
	}
	if unprepared != nil {
		return invalid(first, unprepared.Error())
	}
	return byRules(r.policy, first, totals{sums: sums}).replace(first)
}

// asOf returns the call with the arguments and amount that it had at a time.
func (r replay) asOf(c approval.Call, at time.Time) approval.Call {
	if edit, ok := c.LastReview(approval.Edit); ok && edit.At.After(at) {
		c.Arguments = c.OriginalArguments
	}
	c.Amount, c.EscalatedAt = r.policy.AmountOf(c), time.Time{}
	return c
}
