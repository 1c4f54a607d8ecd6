package engine

import (
	"cmp"
	"context"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/store"
)

// review applies one person's review to one locked call. For an edit, edited is
// the call with its new arguments and facts.
func (tx *Tx) review(ctx context.Context, a approval.Actor, c *approval.Call, given NewReview, edited approval.Call) error {
	grant, err := tx.Policy.Roles.Check(a, authz.Decide, *c)
	if err != nil {
		return err
	}
	if err := c.StillOpen(given.Revision, tx.Now); err != nil {
		return err
	}
	present, err := tx.Present(ctx, *c)
	if err != nil {
		return err
	}
	if err := tx.requireShown(ctx, present, *c, given); err != nil {
		return err
	}
	r := approval.Review{
		Reviewer: a.ID(), Role: grant.Role, For: grant.For, Channel: a.Channel,
		Action: given.Action, Revision: c.Revision, Reason: given.Reason, Note: given.Note, At: tx.Now,
	}
	var next approval.Call
	switch given.Action {
	case approval.Reject:
		next = tx.turnedDown(withReview(*c, r), approval.Rejected, whyRejected(r))
	case approval.Approve:
		next, err = tx.approve(ctx, present, a, *c, r)
	case approval.Edit:
		next, err = tx.edit(ctx, present, a, *c, edited, r)
	}
	if err != nil {
		return err
	}
	next = tx.decidedIfApproved(next)
	event := a.Event(approval.EventReviewed)
	if given.Standing != nil {
		if event.Data, err = tx.giveStanding(ctx, a, next, *given.Standing); err != nil {
			return err
		}
	}
	tx.dispatch(next)
	if err := tx.save(ctx, c, next, event); err != nil {
		return err
	}
	staff, err := tx.rosterFor(ctx, present, *c)
	if err != nil {
		return err
	}
	return tx.attend(ctx, staff, c)
}

// requireShown asks the door of the call as it is stored, and with today's rule and warnings.
func (tx *Tx) requireShown(ctx context.Context, present store.Present, c approval.Call, given NewReview) error {
	if given.Shows == nil {
		return nil
	}
	if err := cmp.Or(refuseBehind(tx.behindAt(present), nil), given.Shows(tx.Policy, c)); err != nil {
		return err
	}
	c.RequesterRoles = requesterRoles(present, c)
	today, err := tx.need(ctx, c, asJudged(c))
	if err != nil {
		return err
	}
	return given.Shows(tx.Policy, today.replace(c))
}

func (tx *Tx) decidedIfApproved(c approval.Call) approval.Call {
	if c.Decision == approval.Pending && len(c.Approvals()) >= c.ApprovalsNeeded {
		c.Decision, c.DecidedAt = approval.Approved, tx.Now
		if c.Revision > 1 {
			c.Decision = approval.Edited
		}
	}
	return c
}

func withReview(c approval.Call, r approval.Review) approval.Call {
	c.Reviews = append(slices.Clone(c.Reviews), r)
	return c
}

// approve checks the call against today's tools and rules, which may ask for
// more than they did but never for less.
func (tx *Tx) approve(ctx context.Context, present store.Present, a approval.Actor, c approval.Call, r approval.Review) (approval.Call, error) {
	if err := c.CountsOnce(a.ID(), r.For); err != nil {
		return c, err
	}
	tool, err := tx.availableTool(present, c)
	if err != nil {
		return c, err
	}
	if _, err := tool.Validate(string(c.Arguments)); err != nil {
		return c, err
	}
	c, changed, err := tx.asOfToday(present, c)
	if err != nil {
		return c, err
	}
	today, err := tx.need(ctx, c, asJudged(c))
	if err != nil {
		return c, err
	}
	if today.Verdict == approval.VerdictBlock {
		return c, errNowBlocked(today)
	}
	totalHasFallen := !changed && c.Total != nil && today.rule != c.Rule
	if totalHasFallen && len(tx.Policy.Roles.RolesFor(tx.raise(c, today))) == 0 {
		today.Reviewers = nil // no role satisfies both rules, so that which held it stands
	}
	c = tx.raise(c, today)
	if !c.OwnedBy(a) {
		grant, err := tx.Policy.Roles.Check(a, authz.Review, c)
		if err != nil {
			return c, approval.Errorf(approval.Forbidden, "Under today's rules none of your roles may approve this call. If it is rejected and asked for again, it goes to those who may.")
		}
		r.Role, r.For = grant.Role, grant.For
	}
	return withReview(c, r), c.CountsOnce(a.ID(), r.For) // today's rules may have it go by another loan
}
