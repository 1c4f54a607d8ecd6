package engine

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/store"
	"countersign/internal/tools"
)

// lastCheck returns the tool if the call has all that it needs today, and otherwise a refusal that says
// what changed. It gives errStaleFacts until it has fresh facts, for a call that needs them.
func (tx *Tx) lastCheck(ctx context.Context, present store.Present, c approval.Call, fresh freshFacts) (*tools.Tool, error) {
	tool, err := tx.availableTool(present, c)
	if err != nil {
		return nil, err
	}
	if err := tx.requesterStillEntitled(present, c); err != nil {
		return nil, err
	}
	c, changed, err := tx.asOfToday(present, c)
	if err != nil {
		return nil, err
	}
	// It is slow for large arguments, and needless under the schema that accepted them.
	if c.RequestedAt.Before(tx.replica.known().mixedUntil) {
		if _, err := tool.Validate(string(c.Arguments)); err != nil {
			return nil, err
		}
	}
	if changed {
		if err := tx.completeTotalsOf(ctx, c); err != nil {
			return nil, err
		}
	}
	today, err := tx.need(ctx, c, asJudged(c))
	if err != nil {
		return nil, err
	}
	if today.Verdict == approval.VerdictBlock {
		return nil, errNowBlocked(today)
	}
	if c.StandingID() != "" && today.twin.ID != "" { // nobody has read that warning
		return nil, approval.Errorf(approval.IsBlocked, "%s It must be asked for again.", today.twin.Warning())
	}
	// If nothing has changed, only its total could ask for more, and that counts as it was when the call was judged.
	if changed || today.twin.ID != "" {
		c = tx.raise(c, today)
	}
	if err := tx.stillApproved(present, c); err != nil || !tx.needsFreshFacts(c, tool) {
		return tool, err
	}
	return tool, tx.checkFreshFacts(ctx, present, c, tool, today, fresh)
}

// availableTool returns the call's tool, unless it is gone or stopped.
func (tx *Tx) availableTool(present store.Present, c approval.Call) (*tools.Tool, error) {
	tool, err := tx.Policy.ToolOf(c)
	if err != nil {
		return nil, err
	}
	return tool, approval.Stopped(present.Stops, c)
}

func (tx *Tx) requesterStillEntitled(present store.Present, c approval.Call) error {
	requester, enabled := present.User(c.Requester)
	entitled := enabled && tx.Policy.Roles.MayUse(requester.Roles, c.Agent)
	if c.Via != "" {
		app, enabled := present.User(c.Via)
		entitled = enabled && !requester.Disabled && tx.Policy.Roles.MayServe(app.Roles, c.Agent)
	}
	if !entitled {
		return approval.Errorf(approval.Forbidden, "The requester may no longer use this agent.")
	}
	return nil
}

// stillApproved refuses a call that lacks approvals, or has one from a person who may no longer give it.
func (tx *Tx) stillApproved(present store.Present, c approval.Call) error {
	if len(c.Approvals()) < c.ApprovalsNeeded {
		return approval.Errorf(approval.IsBlocked, "%s", withReason("It now needs more approval than it got, so it must be asked for again.", c.Reason))
	}
	if c.Verdict != approval.VerdictReview {
		return nil
	}
	for _, r := range c.Approvals() {
		if !tx.stillEntitled(present, r, c) { // the requester reads this, so it names no lender
			return approval.Errorf(approval.Forbidden, "%s, who approved it, may no longer do so.", r.Reviewer)
		}
	}
	return nil
}

// stillEntitled asks a review by a loan for the lender's authority, also once the loan is over.
func (tx *Tx) stillEntitled(present store.Present, r approval.Review, c approval.Call) bool {
	user, enabled := present.User(r.Reviewer)
	if enabled && r.For != "" {
		user, enabled = present.User(r.For)
	}
	return enabled && tx.Policy.Roles.May(user.Actor(), authz.Decide, c)
}
