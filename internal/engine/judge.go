package engine

import (
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/rules"
	"countersign/internal/store"
)

// callsInTotal is how many of a total's calls are kept for the reviewer to see.
const callsInTotal = 50

// inDoubt begins the reason of a call that is held for its twin, not by a rule.
const inDoubt = "An identical call may already have run"

// judgement is what today's rules say of a call.
type judgement struct {
	rules.Result
	total *approval.Total
}

// window says which other calls count in a call's totals.
type window struct {
	end      time.Time                  // a total reaches back from here
	open     bool                       // also those after end: another server's clock may be ahead
	unstored map[string][]store.Tallied // by key: earlier calls of the step being proposed
}

// asJudged is the window of the call's latest revision. Later calls have
// already been judged with this one in their totals.
func asJudged(c approval.Call) window {
	if edit, ok := c.LastReview(approval.Edit); ok {
		return window{end: edit.At}
	}
	return window{end: c.RequestedAt}
}

func inputOf(c approval.Call) rules.Input {
	return rules.Input{
		Agent: c.Agent, Tool: c.Tool, Requester: c.Requester, Roles: c.RequesterRoles,
		Arguments: c.Arguments, Facts: c.Facts, Amount: c.Amount,
	}
}

func (e *Engine) judge(ctx context.Context, q store.Queries, c approval.Call, w window) (judgement, error) {
	until := w.end
	if w.open {
		until = until.AddDate(100, 0, 0)
	}
	sums, members := map[rules.Tally]rules.Sum{}, map[rules.Tally][]string{}
	for _, tally := range e.rules.Tallies(inputOf(c)) {
		others, err := q.Tallied(ctx, tally.Key, w.end.Add(-tally.Within), until, c.ID)
		if err != nil {
			return judgement{}, err
		}
		for _, other := range slices.Concat(w.unstored[tally.Key], others) {
			if other.CallID != c.ID {
				sums[tally], members[tally] = plus(sums[tally], other.Amount), append(members[tally], other.CallID)
			}
		}
	}
	j := judgement{Result: e.rules.Evaluate(inputOf(c), sums)}
	if t := j.Tally; t != nil {
		j.total = &approval.Total{
			Per: t.Per, Value: t.Value, Since: w.end.Add(-t.Within), Amount: approval.Amount(j.Total.Amount.String()),
			Count: j.Total.Count, Calls: append([]string{}, members[*t][:min(len(members[*t]), callsInTotal)]...),
		}
	}
	return j, nil
}

func plus(sum rules.Sum, a approval.Amount) rules.Sum {
	amount, _ := a.Countable() // zero where it is not
	return rules.Sum{Amount: sum.Amount.Add(amount), Count: sum.Count + 1}
}

// judgeNew is judge for arguments that are new: it also sends to review what
// would repeat a call whose outcome is unknown.
func (e *Engine) judgeNew(ctx context.Context, q store.Queries, c approval.Call, w window) (judgement, error) {
	w.open = true
	j, err := e.judge(ctx, q, c, w)
	if err != nil || j.Verdict == approval.VerdictBlock {
		return j, err
	}
	twin, err := q.TwinInDoubt(ctx, c, w.end)
	if err != nil || twin == "" {
		return j, err
	}
	warning := inDoubt + " (" + twin + "); its outcome is unknown."
	if j.Verdict == approval.VerdictReview {
		j.Reason += " " + warning
	} else {
		j.Result = rules.Result{Verdict: approval.VerdictReview, Reason: warning, Approvals: 1}
	}
	return j, nil
}

// adopt returns the call under the judgement.
func (j judgement) adopt(c approval.Call) approval.Call {
	c.Verdict, c.Rule, c.Reason, c.Total = j.Verdict, j.Rule, approval.Clean(j.Reason), j.total
	c.ApprovalsNeeded, c.ReviewerRoles = j.Approvals, nil
	if len(j.Reviewers) > 0 {
		c.ReviewerRoles = j.Reviewers
	}
	return c
}

// lockTotals makes other calls of the same totals wait for the transaction, so
// that two cannot slip under a limit together.
func (e *Engine) lockTotals(ctx context.Context, tx *store.Tx, calls []approval.Call) error {
	var keys []string
	for _, c := range calls {
		for _, tally := range e.rules.Tallies(inputOf(c)) {
			keys = append(keys, tally.Key)
		}
	}
	return tx.Lock(ctx, keys...)
}

// tally files the call under its totals. An edit counts from when it was made,
// or a call that had waited longer than a window could take any amount unseen.
func (e *Engine) tally(ctx context.Context, tx *store.Tx, c approval.Call) error {
	for _, tally := range e.rules.Tallies(inputOf(c)) {
		if err := tx.SetTally(ctx, store.Tallied{CallID: c.ID, Amount: c.Amount}, tally.Per, tally.Key, asJudged(c).end); err != nil {
			return err
		}
	}
	return nil
}

// backfillTallies files recent calls under totals that did not exist when they were made.
func (e *Engine) backfillTallies(ctx context.Context) error {
	called, err := e.db.ToolsCalled(ctx)
	if err != nil {
		return err
	}
	for _, measure := range e.rules.Measures() {
		for _, tool := range called {
			if !approval.MatchAny(measure.Tools, tool) {
				continue
			}
			if err := e.backfill(ctx, tool, measure); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Engine) backfill(ctx context.Context, tool string, measure rules.Measure) error {
	after := approval.Call{RequestedAt: e.db.Now().Add(-measure.Within)}
	for {
		calls, err := e.db.Untallied(ctx, tool, measure.Per, after, batchSize)
		if err != nil || len(calls) == 0 {
			return err
		}
		err = e.db.Tx(ctx, func(tx *store.Tx) error {
			for _, c := range calls {
				if tool, ok := e.tools.Get(c.Tool); ok {
					c.Amount = tool.AmountOf(c.Arguments) // the tool may have had no amount then
				}
				if err := e.tally(ctx, tx, c); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		after = calls[len(calls)-1]
	}
}

// batchSize is how many calls are read at a time when going through many.
const batchSize = 200
