package engine

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/tools"
)

// lastCheck returns the tool if the call has all that it needs today, and otherwise a refusal that says
// what changed. It gives errStaleFacts until it has fresh facts, for a call that needs them.
func (tx *Tx) lastCheck(ctx context.Context, c approval.Call, fresh freshFacts) (*tools.Tool, error) {
	tool, err := tx.availableTool(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := tx.requesterStillEntitled(ctx, c); err != nil {
		return nil, err
	}
	c, changed, err := tx.asOfToday(ctx, c)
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
	if err := tx.stillApproved(ctx, c); err != nil || !tx.needsFreshFacts(c, tool) {
		return tool, err
	}
	return tool, tx.checkFreshFacts(ctx, c, tool, today, fresh)
}

// availableTool returns the call's tool, unless it is gone or stopped.
func (tx *Tx) availableTool(ctx context.Context, c approval.Call) (*tools.Tool, error) {
	tool, err := tx.Policy.ToolOf(c)
	if err != nil {
		return nil, err
	}
	stops, err := tx.Stops(ctx)
	if err != nil {
		return nil, err
	}
	return tool, approval.Stopped(stops, c)
}

func (tx *Tx) requesterStillEntitled(ctx context.Context, c approval.Call) error {
	requester, active, err := tx.person(ctx, c.Requester)
	entitled := active && tx.Policy.Roles.MayUse(requester.Roles, c.Agent)
	if err == nil && c.Via != "" {
		app, active, appErr := tx.person(ctx, c.Via)
		entitled, err = active && !requester.Disabled && tx.Policy.Roles.MayServe(app.Roles, c.Agent), appErr
	}
	if err == nil && !entitled {
		return approval.Errorf(approval.Forbidden, "The requester may no longer use this agent.")
	}
	return err
}

// stillApproved refuses a call that lacks approvals, or has one from a person who may no longer give it.
func (tx *Tx) stillApproved(ctx context.Context, c approval.Call) error {
	if len(c.Approvals()) < c.ApprovalsNeeded {
		return approval.Errorf(approval.IsBlocked, "%s", withReason("It now needs more approval than it got, so it must be asked for again.", c.Reason))
	}
	if c.Verdict != approval.VerdictReview {
		return nil
	}
	for _, r := range c.Approvals() {
		if err := tx.stillEntitled(ctx, r, c); err != nil {
			return err
		}
	}
	return nil
}

// stillEntitled asks a review by a loan for the lender's authority, also once the loan is over.
func (tx *Tx) stillEntitled(ctx context.Context, r approval.Review, c approval.Call) error {
	user, active, err := tx.person(ctx, r.Reviewer)
	if err == nil && active && r.For != "" {
		user, active, err = tx.person(ctx, r.For)
	}
	if err != nil || active && tx.Policy.Roles.May(user.Actor(), authz.Decide, c) {
		return err
	}
	// The requester reads this, so it names no lender.
	return approval.Errorf(approval.Forbidden, "%s, who approved it, may no longer do so.", r.Reviewer)
}
