package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/rules"
)

// Explain returns the call as the gate would judge it now, with today's facts,
// totals and stops. It records and runs nothing.
func (e *Engine) Explain(ctx context.Context, agent, tool, arguments, requester string) (approval.Call, error) {
	c := e.draft(ctx, approval.Call{Agent: agent, Tool: tool, Requester: approval.PersonID(requester)}, arguments, "")
	if failedEarly(c) {
		return c, nil
	}
	stops, err := e.db.Stops(ctx)
	if err != nil {
		return c, err
	}
	if why := whyStopped(stops, c); why != "" {
		return blocked(c, why), nil
	}
	if c.RequesterRoles, err = requesterRoles(ctx, e.db.Queries, party{requester: c.Requester}); err != nil {
		return c, err
	}
	j, err := e.judgeNew(ctx, e.db.Queries, c, window{end: e.db.Now()})
	return j.adopt(c), err
}

// Replay judges the calls recorded since from under this engine's rules, as
// they were first proposed and with their stored facts. It runs nothing. Calls
// that no rule decided, such as invalid or stopped ones, are passed over.
func (e *Engine) Replay(ctx context.Context, from time.Time, visit func(recorded, replayed approval.Call)) error {
	var reach time.Duration
	for _, measure := range e.rules.Measures() {
		reach = max(reach, measure.Within)
	}
	earlier := map[string][]approval.Call{} // by tally key
	after := approval.Call{RequestedAt: from.Add(-reach)}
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
			replayed := e.replay(c, earlier, reach)
			byRules := proposed.Rule != "" || proposed.Verdict == approval.VerdictReview && !strings.HasPrefix(proposed.Reason, inDoubt)
			if byRules && !c.RequestedAt.Before(from) {
				visit(proposed, replayed)
			}
		}
		after = calls[len(calls)-1]
	}
}

// asProposed returns a call as the log first saw it, since a review judges it anew.
func (e *Engine) asProposed(ctx context.Context, c approval.Call) (approval.Call, error) {
	if len(c.Reviews) == 0 {
		return c, nil
	}
	event, err := e.db.Proposal(ctx, c.ID)
	if err != nil {
		return c, fmt.Errorf("read the proposal of call %s: %w", c.ID, err)
	}
	return *event.Call, nil
}

// replay judges one call against the earlier ones, and adds it to them.
func (e *Engine) replay(c approval.Call, earlier map[string][]approval.Call, reach time.Duration) approval.Call {
	tool, ok := e.tools.Get(c.Tool)
	first := e.asOf(c, c.RequestedAt)
	sums := map[rules.Tally]rules.Sum{}
	tallies := e.rules.Tallies(inputOf(first))
	for _, tally := range tallies {
		for _, other := range earlier[tally.Key] {
			over := other.Outcome == approval.NotRun || other.Outcome == approval.Failed
			if c.RequestedAt.Sub(other.RequestedAt) < tally.Within && (!over || other.FinishedAt.After(c.RequestedAt)) {
				sums[tally] = plus(sums[tally], e.asOf(other, c.RequestedAt).Amount)
			}
		}
	}
	for _, tally := range tallies {
		earlier[tally.Key] = append(slices.DeleteFunc(earlier[tally.Key], func(other approval.Call) bool {
			return other.ID == c.ID || c.RequestedAt.Sub(other.RequestedAt) > reach
		}), c)
	}
	if _, isMCP := e.cfg.ServerOf(c.Tool); !ok && !isMCP {
		first.Verdict, first.Rule = "", ""
		return invalid(first, "The tool is not configured.")
	}
	if ok {
		if _, err := tool.Validate(string(first.Arguments)); err != nil {
			first.Verdict, first.Rule = "", ""
			return invalid(first, err.Error())
		}
	}
	return judgement{Result: e.rules.Evaluate(inputOf(first), sums)}.adopt(first)
}

// asOf returns the call with the arguments and amount that it had at a time.
func (e *Engine) asOf(c approval.Call, at time.Time) approval.Call {
	if edit, ok := c.LastReview(approval.Edit); ok && edit.At.After(at) {
		c.Arguments = c.OriginalArguments
	}
	if tool, ok := e.tools.Get(c.Tool); ok {
		c.Amount = tool.AmountOf(c.Arguments)
	}
	return c
}
