package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// attention is what keeps a pending call from waiting unseen.
type attention struct {
	stranded    bool      // no enabled person can approve it
	escalateTo  []string  // now
	escalatesAt time.Time // or else then
}

func (a attention) changes(c approval.Call) bool {
	return a.escalateTo != nil || a.stranded != c.Stranded || !a.escalatesAt.Equal(c.EscalatesAt)
}

// roster knows who is enabled, by their sets of roles.
type roster struct {
	q        store.Queries
	policy   *policy.Snapshot
	sets     []store.RoleSet
	outdated bool // the snapshot is not in force, so the roster cannot say who may approve
}

// rosterFor reads the roster, if any of the calls needs a reviewer.
func (tx *Tx) rosterFor(ctx context.Context, present store.Present, calls ...approval.Call) (r roster, err error) {
	r = roster{q: tx.Queries, policy: tx.Policy, outdated: outdatedBy(present.InForce, tx.Policy)}
	if slices.ContainsFunc(calls, needsReviewer) {
		r.sets, err = tx.RoleSets(ctx)
	}
	return r, err
}

// needsReviewer is also true of a call that has its verdict, and is about to be pending.
func needsReviewer(c approval.Call) bool {
	return c.Verdict == approval.VerdictReview && (c.Decision == approval.Pending || c.Decision == "")
}

func (r roster) attention(ctx context.Context, c approval.Call, now time.Time) (a attention, err error) {
	if a.stranded, err = r.stranded(ctx, c); err != nil {
		return a, err
	}
	switch rule := r.policy.Rules.Escalation(c.Rule); {
	case rule == nil || !c.EscalatedAt.IsZero():
	case a.stranded || now.Sub(c.RequestedAt) >= rule.After:
		a.escalateTo = rule.To
	default:
		a.escalatesAt = c.RequestedAt.Add(rule.After).Truncate(time.Microsecond)
	}
	return a, nil
}

// stranded need not look at loans: whoever lends a role is enabled, and can still use it.
func (r roster) stranded(ctx context.Context, c approval.Call) (bool, error) {
	const askers = 3                                                  // the requester in two spellings, and their application
	c = c.Requiring(c.Requirement().And(r.policy.Rules.Reviewers(c))) // an approver must satisfy today's list too
	canApprove := func(email string) bool { return !c.AskedBy(email) && !c.ApprovedBy(email) }
	for _, set := range r.sets {
		if !r.policy.Roles.Entitle(set.Roles, c) {
			continue
		}
		if canApprove(set.Holder) {
			return false, nil
		}
		holders, err := r.q.Holders(ctx, set.Roles, askers+2*len(c.Approvals())+1)
		if err != nil || slices.ContainsFunc(holders, canApprove) {
			return false, err
		}
	}
	return true, nil
}

// attend escalates a call that waits for a reviewer, if that is due, and raises the alarm if nobody can approve it.
func (tx *Tx) attend(ctx context.Context, staff roster, c *approval.Call) error {
	if !needsReviewer(*c) || c.Overdue(tx.Now) {
		return nil
	}
	if staff.outdated { // the configuration in force may have been through the pending calls already
		tx.Enqueue(escalationJob{c.ID, tx.Now}, time.Time{})
		return nil
	}
	a, err := staff.attention(ctx, *c, tx.Now)
	if err != nil || !a.changes(*c) {
		return err
	}
	if a.escalateTo != nil {
		if err := tx.escalate(ctx, c, a); err != nil {
			return err
		}
		return tx.attend(ctx, staff, c)
	}
	if a.stranded && !c.Stranded {
		tx.Enqueue(StrandedJob{c.ID}, time.Time{})
	}
	if !a.escalatesAt.IsZero() && !a.escalatesAt.Equal(c.EscalatesAt) {
		tx.Enqueue(escalationJob{c.ID, a.escalatesAt}, a.escalatesAt.Add(time.Millisecond))
	}
	was := *c
	c.Stranded, c.EscalatesAt = a.stranded, a.escalatesAt
	return tx.UpdateCall(ctx, *c, was) // neither is part of the record
}

func (tx *Tx) escalate(ctx context.Context, c *approval.Call, a attention) error {
	next := c.Requiring(c.Requirement().Admitting(a.escalateTo))
	next.EscalatedAt, next.EscalatedTo, next.EscalatesAt = tx.Now, a.escalateTo, time.Time{}
	today, err := tx.need(ctx, next, asJudged(next))
	if err != nil {
		return err
	}
	if today.failed { // it also needs the reviewers of other rules, and those have not escalated
		next = next.Requiring(tx.Policy.Roles.Simplify(next.Requirement().And(approval.Requirement{Reviewers: today.Reviewers})))
	}
	why := "nobody decided in time"
	if a.stranded {
		why = "no enabled person could approve it"
	}
	detail := fmt.Sprintf("Escalated to %s, because %s.", strings.Join(a.escalateTo, " and "), why)
	return tx.save(ctx, c, next, approval.Event{Type: approval.EventEscalated, Detail: detail})
}
