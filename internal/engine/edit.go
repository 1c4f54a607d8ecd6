package engine

import (
	"context"

	"countersign/internal/approval"
)

// draftEdits checks each edit's arguments and fetches their facts, ahead of
// the transaction. It returns the edited calls by id. An edit that changes
// nothing becomes an approval, so that it voids nobody else's.
func (e *Engine) draftEdits(ctx context.Context, a approval.Actor, calls []approval.Call, decisions map[string]Decision) (map[string]approval.Call, error) {
	edits := map[string]approval.Call{}
	for _, c := range calls {
		d := decisions[c.ID]
		if d.Action != approval.Edit {
			continue
		}
		// Both are checked again under the lock. Here they keep strangers from the facts.
		if _, err := e.mayDecide(a, c); err != nil {
			return nil, err
		}
		if err := stillOpen(c, d.Revision, e.db.Now()); err != nil {
			return nil, err
		}
		edited, err := e.draftEdit(ctx, c, string(d.Arguments))
		if err != nil {
			return nil, err
		}
		if edited.Arguments.Canonical() == c.Arguments.Canonical() {
			d.Action = approval.Approve
			decisions[c.ID] = d
			continue
		}
		edits[c.ID] = edited
	}
	return edits, nil
}

func (e *Engine) draftEdit(ctx context.Context, c approval.Call, arguments string) (approval.Call, error) {
	tool, err := e.toolOf(c)
	if err != nil {
		return c, err
	}
	args, err := tool.Validate(arguments)
	if err != nil {
		return c, err
	}
	if err := tool.CheckEdit(c.Arguments, args); err != nil {
		return c, err
	}
	c.Arguments, c.Amount = args, tool.AmountOf(args)
	if c.Facts, err = tool.Facts(ctx, args, c.Requester); err != nil {
		return c, approval.Errorf(approval.IsBlocked, "%s", whyNoFacts(err))
	}
	c.RequesterRoles, err = requesterRoles(ctx, e.db.Queries, party{c.Requester, c.Via})
	return c, err
}

// edit makes a new revision, which voids earlier approvals and has the editor's.
func (s *step) edit(ctx context.Context, a approval.Actor, c, edited approval.Call, r approval.Review) (approval.Call, error) {
	if _, err := s.availableTool(ctx, s.tx.Queries, c); err != nil {
		return c, err
	}
	c.Arguments, c.Amount, c.Facts, c.RequesterRoles = edited.Arguments, edited.Amount, edited.Facts, edited.RequesterRoles
	c.Revision, c.ConfigSHA256 = c.Revision+1, s.configSHA256
	r.Revision = c.Revision

	j, err := s.judgeNew(ctx, s.tx.Queries, c, window{end: s.tx.Now})
	if err != nil {
		return c, err
	}
	byRequester := c.BelongsTo(a.Email)
	switch {
	case j.Verdict == approval.VerdictBlock:
		return c, approval.Errorf(approval.IsBlocked, "%s", withReason("The rules block these arguments.", j.Reason))
	case j.Verdict == approval.VerdictConfirm && !byRequester:
		return c, approval.Errorf(approval.IsBlocked, "With these arguments the call is the requester's to confirm, so a reviewer cannot make this edit.")
	case j.Verdict == approval.VerdictAllow:
		// The call keeps the rule that held it: that is why a person decided it.
		c.Total, c.ApprovalsNeeded, c.ReviewerRoles = j.total, 1, nil
	default:
		c = j.adopt(c)
	}
	if !byRequester {
		var ok bool
		if r.Role, ok = s.policy.Reviewer(a.Roles, c); !ok {
			return c, s.errBeyondAuthority(c)
		}
	}
	if err := s.tx.ClearTallies(ctx, c.ID); err != nil {
		return c, err
	}
	c = withReview(c, r)
	return c, s.tally(ctx, s.tx, c)
}

func (e *Engine) errBeyondAuthority(c approval.Call) error {
	refusal := approval.Errorf(approval.Forbidden, "The edited call is beyond the limit of your authority to approve.")
	if tool, ok := e.tools.Get(c.Tool); ok && tool.Amount != nil {
		return refusal.At(tool.Amount.Argument)
	}
	return refusal
}
