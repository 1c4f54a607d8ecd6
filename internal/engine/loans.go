package engine

import (
	"context"
	"fmt"
	"time"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// loansLock is held by whoever changes a loan, and by a borrower while they commit.
const loansLock = "loans"

// WithLoans returns the actor with the loans that are in force.
func WithLoans(ctx context.Context, q store.Queries, p *policy.Snapshot, a approval.Actor, now time.Time) (_ approval.Actor, err error) {
	a.Loans = nil
	if p.Roles.MayBorrow(a.Roles) {
		a.Loans, err = q.LoansTo(ctx, a.Email, now)
	}
	return a, err
}

// UserChanged is the gate's part of a transaction that has added a user, changed their roles,
// or disabled or enabled them. Roles are all that they had before and have now.
func UserChanged(ctx context.Context, tx *store.Tx, p *policy.Snapshot, email string, roles []string) error {
	if err := endLapsedLoans(ctx, tx, p, email); err != nil {
		return err
	}
	if old, err := outdated(ctx, tx.Queries, p); err != nil || !old && !p.Roles.MayApproveAny(roles) {
		return err
	}
	return reviewersChanged(ctx, tx)
}

// endLapsedLoans ends for good the loans of a person, or everyone's for "", that could no longer be made.
func endLapsedLoans(ctx context.Context, tx *store.Tx, p *policy.Snapshot, email string) error {
	if err := tx.Lock(ctx, loansLock); err != nil {
		return err
	}
	loans, err := tx.OpenLoans(ctx, email, tx.Now)
	if err != nil {
		return err
	}
	for _, l := range loans {
		if err := followRoles(ctx, tx, p, l); err != nil {
			return err
		}
	}
	return nil
}

// followRoles takes from a loan the roles that can no longer be lent, and ends it with the last.
func followRoles(ctx context.Context, tx *store.Tx, p *policy.Snapshot, l approval.Loan) error {
	lender, err := tx.User(ctx, l.By)
	if err != nil {
		return err
	}
	borrower, err := tx.User(ctx, l.To)
	switch left := p.Roles.Lent(l.HeldOf(lender.Roles), borrower.Roles); {
	case err != nil:
		return err
	case lender.Disabled || borrower.Disabled:
		return endLoan(ctx, tx, &l, "", "One of the two accounts was disabled.")
	case len(left) == 0:
		return endLoan(ctx, tx, &l, "", "Their roles no longer permit it.")
	case len(left) < len(l.Roles):
		return tx.NarrowLoan(ctx, l.ID, left)
	}
	return nil
}

func endLoan(ctx context.Context, tx *store.Tx, l *approval.Loan, actor, why string) error {
	if err := tx.EndLoan(ctx, l.ID); err != nil {
		return err
	}
	l.EndedAt = tx.Now
	return recordLoan(tx, *l, approval.EventLoanEnded, actor, fmt.Sprintf("The loan from %s to %s is over. %s", l.By, l.To, why))
}

func recordLoan(tx *store.Tx, l approval.Loan, kind approval.EventType, actor, detail string) error {
	event, err := l.Event(kind, actor, detail)
	if err != nil {
		return err
	}
	key, err := tx.Log(event)
	tx.Enqueue(LoanJob{key}, time.Time{})
	return err
}
