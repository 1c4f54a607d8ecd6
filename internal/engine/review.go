package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
	"countersign/internal/tools"
)

// review applies one person's decision to one call. For an edit, edited is
// the call with its new arguments and facts.
func (s *step) review(ctx context.Context, a approval.Actor, c *approval.Call, d Decision, edited approval.Call) error {
	role, err := s.mayDecide(a, *c)
	if err != nil {
		return err
	}
	if err := stillOpen(*c, d.Revision, s.tx.Now); err != nil {
		return err
	}
	r := approval.Review{Reviewer: a.Email, Role: role, Action: d.Action, Revision: c.Revision, Reason: d.Reason, Note: d.Note, At: s.tx.Now}
	var next approval.Call
	switch d.Action {
	case approval.Reject:
		next = s.turnedDown(withReview(*c, r), approval.Rejected, whyRejected(r))
	case approval.Approve:
		next, err = s.approve(ctx, a, *c, r)
	case approval.Edit:
		next, err = s.edit(ctx, a, *c, edited, r)
	}
	if err != nil {
		return err
	}
	if next.Decision == approval.Pending && len(next.Approvals()) >= next.ApprovalsNeeded {
		next.Decision, next.DecidedAt = approval.Approved, s.tx.Now
		if next.Revision > 1 {
			next.Decision = approval.Edited
		}
	}
	s.dispatch(next)
	return s.save(ctx, c, next, approval.Event{Type: approval.EventReviewed, Actor: a.Email})
}

func withReview(c approval.Call, r approval.Review) approval.Call {
	c.Reviews = append(slices.Clone(c.Reviews), r)
	return c
}

// stillOpen says why a revision of the call can no longer be decided.
func stillOpen(c approval.Call, revision int, now time.Time) error {
	switch {
	case c.Decision != approval.Pending:
		return whyDecided(c)
	case c.Overdue(now):
		return errExpired(c)
	case revision != c.Revision:
		return errStale(c, revision)
	}
	return nil
}

func whyDecided(c approval.Call) error {
	var by []string
	switch c.Decision {
	case approval.Expired:
		return errExpired(c)
	case approval.Withdrawn:
		by = []string{"the requester"}
	case approval.Rejected:
		by = []string{c.Reviews[len(c.Reviews)-1].Reviewer}
	case approval.Approved, approval.Edited:
		for _, r := range c.Approvals() {
			by = append(by, r.Reviewer)
		}
	default:
		return approval.Errorf(approval.Conflict, "This call is %s; it never needed a decision.", c.Decision)
	}
	return approval.Errorf(approval.AlreadyDecided, "This call was already %s by %s.", c.Decision, strings.Join(by, " and "))
}

func errExpired(c approval.Call) error {
	return approval.Errorf(approval.TooLate, "This call expired at %s.", c.ExpiresAt.Format(time.RFC3339))
}

func errStale(c approval.Call, revision int) error {
	if edit, ok := c.LastReview(approval.Edit); ok {
		return approval.Errorf(approval.StaleRevision, "This call was edited by %s and is at revision %d, not %d. Read it again.", edit.Reviewer, c.Revision, revision)
	}
	return approval.Errorf(approval.StaleRevision, "This call is at revision %d, not %d.", c.Revision, revision)
}

func errApprovedTwice(a approval.Actor) error {
	return approval.Errorf(approval.AlreadyDecided, "This call was already approved by you (%s); it needs someone else's approval too.", a.Email)
}

// approve checks the call against today's tools and rules, which may ask for
// more than they did but never for less.
func (s *step) approve(ctx context.Context, a approval.Actor, c approval.Call, r approval.Review) (approval.Call, error) {
	if c.ApprovedBy(a.Email) {
		return c, errApprovedTwice(a)
	}
	tool, err := s.availableTool(ctx, s.tx.Queries, c)
	if err != nil {
		return c, err
	}
	if _, err := tool.Validate(string(c.Arguments)); err != nil {
		return c, err
	}
	c.Amount = tool.AmountOf(c.Arguments)
	if c.RequesterRoles, err = requesterRoles(ctx, s.tx.Queries, party{c.Requester, c.Via}); err != nil {
		return c, err
	}
	j, err := s.judge(ctx, s.tx.Queries, c, asJudged(c))
	if err != nil {
		return c, err
	}
	if j.Verdict == approval.VerdictBlock {
		return c, approval.Errorf(approval.IsBlocked, "%s", withReason("A rule now blocks this call.", j.Reason))
	}
	c = s.stricter(c, j)
	c.ConfigSHA256 = s.configSHA256
	if !c.BelongsTo(a.Email) {
		var ok bool
		if r.Role, ok = s.policy.Reviewer(a.Roles, c); !ok {
			return c, approval.Errorf(approval.Forbidden, "Under today's rules none of your roles may approve this call. If it is rejected and asked for again, it goes to those who may.")
		}
	}
	return withReview(c, r), nil
}

// stricter returns a held call with whatever more today's judgement asks of it.
func (e *Engine) stricter(c approval.Call, j judgement) approval.Call {
	roles, overlap := e.policy.Narrow(c.ReviewerRoles, j.Reviewers)
	switch {
	case !overlap && c.ConfigSHA256 == e.configSHA256:
		roles = c.ReviewerRoles // the rule that held it stands, though a total has since fallen to another's
	case !overlap:
		roles = j.Reviewers // the approver has just shown one of the old roles, and needs a new one too
	}
	if j.Verdict != approval.VerdictReview || c.Verdict == approval.VerdictReview && j.Approvals <= c.ApprovalsNeeded && slices.Equal(roles, c.ReviewerRoles) {
		return c
	}
	next := j.adopt(c)
	next.ApprovalsNeeded, next.ReviewerRoles = max(j.Approvals, c.ApprovalsNeeded), roles
	return next
}

// availableTool returns the call's tool, unless it is gone or stopped.
func (e *Engine) availableTool(ctx context.Context, q store.Queries, c approval.Call) (*tools.Tool, error) {
	tool, err := e.toolOf(c)
	if err != nil {
		return nil, err
	}
	stops, err := q.Stops(ctx)
	if err != nil {
		return nil, err
	}
	if why := whyStopped(stops, c); why != "" {
		return nil, approval.Errorf(approval.IsBlocked, "%s", why)
	}
	return tool, nil
}

func (e *Engine) toolOf(c approval.Call) (*tools.Tool, error) {
	tool, ok := e.tools.Lookup(c.Agent, c.Tool)
	if !ok || tool.External != c.External {
		return nil, approval.Errorf(approval.ToolMissing, "The agent %q no longer has the tool %q.", c.Agent, c.Tool)
	}
	return tool, nil
}
