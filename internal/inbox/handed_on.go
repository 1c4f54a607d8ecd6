package inbox

import (
	"context"
	"errors"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Loans returns the loans that are in force or yet to begin: the actor's own, or all for an administrator or auditor.
func (b *Inbox) Loans(ctx context.Context, a approval.Actor) ([]approval.Loan, error) {
	roles := b.policy.Snapshot().Roles
	if roles.Audits(a) {
		return b.db.OpenLoans(ctx, "", b.db.Now())
	}
	if err := a.Require(approval.ScopeDecide); err != nil {
		return nil, err
	}
	if roles.MayAdmin(a.Roles) {
		return b.db.OpenLoans(ctx, "", b.db.Now())
	}
	return b.db.OpenLoans(ctx, a.Email, b.db.Now())
}

// StandingApprovals returns a page of those that have not ended, and that the actor may revoke or audit.
func (b *Inbox) StandingApprovals(ctx context.Context, a approval.Actor, after string, limit int) (approval.StandingPage, error) {
	reader := b.policy.Snapshot().Roles.Filter(a, approval.ViewAll)
	return b.db.StandingPage(ctx, reader, after, tidy(approval.CallFilter{Limit: limit}).Limit, b.db.Now())
}

// Standing returns a standing approval that the actor may revoke or audit, also one that is over.
func (b *Inbox) Standing(ctx context.Context, a approval.Actor, id string) (approval.Standing, error) {
	s, err := b.db.Standing(ctx, approval.Name(id))
	if err == nil && !mayOpen(b.policy.Snapshot(), a, s) {
		return approval.Standing{}, approval.ErrNoSuch("standing approval")
	}
	return s, store.Missing(err, "standing approval")
}

func mayOpen(p *policy.Snapshot, a approval.Actor, s approval.Standing) bool {
	return p.Roles.MayRevoke(a, s) || p.Roles.Audits(a)
}

// standingOf returns the standing approval that let a call through or was given with it, or nil unless the actor may open it.
func (b *Inbox) standingOf(ctx context.Context, p *policy.Snapshot, a approval.Actor, c approval.Call) (*approval.Standing, error) {
	var s approval.Standing
	var err error
	switch {
	case c.Verdict != approval.VerdictReview || !c.Decision.Permits():
		return nil, nil
	case c.StandingID() != "":
		s, err = b.db.Standing(ctx, c.StandingID())
	default:
		s, err = b.db.StandingGivenWith(ctx, c)
	}
	if errors.Is(err, store.ErrNotFound) || err == nil && !mayOpen(p, a, s) {
		return nil, nil
	}
	return &s, err
}
