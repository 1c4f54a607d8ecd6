package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/policy"
	"countersign/internal/store"
	"countersign/internal/tools"
)

// draftEdits checks each edit's arguments and fetches their facts, ahead of
// the transaction. It returns the edited calls by id. An edit that changes
// nothing becomes an approval, so that it voids nobody else's.
func (e *Engine) draftEdits(ctx context.Context, p *policy.Snapshot, a approval.Actor, calls []approval.Call, reviews map[string]NewReview) (map[string]approval.Call, error) {
	edits := map[string]approval.Call{}
	for _, c := range calls {
		r := reviews[c.ID]
		if r.Action != approval.Edit {
			continue
		}
		// Both are checked again under the lock. Here they keep strangers from the facts.
		if _, err := p.Roles.Check(a, authz.Decide, c); err != nil {
			return nil, cmp.Or(e.Replica.RequireCurrent(ctx, p), err)
		}
		if err := c.StillOpen(r.Revision, e.db.Now()); err != nil {
			return nil, err
		}
		edited, err := draftEdit(ctx, p, c, string(r.Arguments))
		if err != nil {
			return nil, cmp.Or(e.Replica.RequireCurrent(ctx, p), err)
		}
		if edited.Arguments.Canonical() == c.Arguments.Canonical() {
			r.Action = approval.Approve
			reviews[c.ID] = r
			continue
		}
		edits[c.ID] = edited
	}
	return edits, nil
}

func draftEdit(ctx context.Context, p *policy.Snapshot, c approval.Call, arguments string) (approval.Call, error) {
	tool, err := p.ToolOf(c)
	if err != nil {
		return c, err
	}
	if _, err := tool.PrepareAgain(c); err != nil { // an edit is an approval of all that it leaves alone
		return c, err
	}
	return tool.Edited(ctx, c, arguments)
}

// lockEdits completes the drafted edits, and locks the totals that they enter.
func (tx *Tx) lockEdits(ctx context.Context, drafts map[string]approval.Call) (map[string]approval.Call, error) {
	if len(drafts) == 0 {
		return nil, nil
	}
	edits := map[string]approval.Call{}
	for id, draft := range drafts {
		present, err := tx.Present(ctx, draft)
		if err != nil {
			return nil, err
		}
		draft.RequesterRoles = requesterRoles(present, draft)
		if edits[id], err = tx.Policy.Tools.Settings(draft.Tool).Prepare(draft); err != nil {
			return nil, err
		}
	}
	if err := tx.lockTotals(ctx, slices.Collect(maps.Values(edits))); err != nil {
		return nil, err
	}
	// New arguments replace what the call needed, which could lower it.
	return edits, tx.requireCurrent(ctx)
}

// edit makes a new revision, which voids earlier approvals and has the editor's.
func (tx *Tx) edit(ctx context.Context, present store.Present, a approval.Actor, c, edited approval.Call, r approval.Review) (approval.Call, error) {
	tool, err := tx.availableTool(present, c)
	if err != nil {
		return c, err
	}
	team := c.Team
	c.Arguments, c.Facts, c.RequesterRoles = edited.Arguments, edited.Facts, edited.RequesterRoles
	if c, err = tool.Prepare(c); err != nil {
		return c, err
	}
	c.Revision, c.ConfigSHA256, c.Team = c.Revision+1, tx.Policy.Version, tx.Policy.Tools.TeamOf(c)
	r.Revision = c.Revision
	byRequester := c.OwnedBy(a)
	// Before the rules, whose answer would tell of that team's facts and totals.
	if c.Team != team && !byRequester && tx.Policy.Roles.OfAnotherTeam(a, c) {
		return c, approval.ErrAnotherTeam()
	}

	today, err := tx.need(ctx, c, tx.upToNow())
	if err != nil {
		return c, err
	}
	switch {
	case today.Verdict == approval.VerdictBlock:
		return c, approval.Errorf(approval.IsBlocked, "%s", withReason("The rules block these arguments.", today.reason))
	case today.Verdict == approval.VerdictConfirm && !byRequester:
		return c, approval.Errorf(approval.IsBlocked, "With these arguments the call is the requester's to confirm, so a reviewer cannot make this edit.")
	case today.Verdict == approval.VerdictAllow:
		// The call keeps the rule that held it: that is why a person decided it.
		c = c.Requiring(approval.Requirement{Verdict: c.Verdict, Approvals: 1})
		c.Total = today.total
	default:
		c = today.replace(c)
	}
	if !byRequester {
		grant, err := tx.Policy.Roles.Check(a, authz.Review, c)
		if err != nil {
			return c, errBeyondAuthority(tool)
		}
		r.Role, r.For = grant.Role, grant.For
	}
	if err := tx.RemoveFromTotals(ctx, c.ID); err != nil {
		return c, err
	}
	c = withReview(c, r)
	return c, addToTotals(ctx, tx.Tx, tx.Policy, c)
}

func errBeyondAuthority(tool *tools.Tool) error {
	refusal := approval.Errorf(approval.Forbidden, "The edited call is beyond the limit of your authority to approve.")
	if tool.Amount != nil {
		return refusal.At(tool.Amount.Argument)
	}
	return refusal
}
