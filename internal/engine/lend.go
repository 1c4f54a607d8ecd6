package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// maxLoans bounds the open loans by and to one person. Each adds searches to the borrower's lists.
const maxLoans = 20

// NewLoan is what a person asks to lend.
type NewLoan struct {
	To          string
	From, Until time.Time // From is now if it is zero or past
}

// Lend lets a colleague review by those of the actor's roles that may be lent to them.
// Asking again for a loan that is open returns that one.
func (e *Engine) Lend(ctx context.Context, a approval.Actor, asked NewLoan) (loan approval.Loan, err error) {
	err = e.Act(ctx, e.policy.Snapshot(), a, approval.ScopeDecide, func(tx *Tx, a approval.Actor) error {
		if err := tx.Lock(ctx, loansLock); err != nil {
			return err
		}
		if err := tx.requireCurrent(ctx); err != nil {
			return err
		}
		if loan, err = tx.draftLoan(ctx, a, asked); err != nil {
			return err
		}
		loan, err = tx.lend(ctx, loan)
		return err
	})
	return loan, err
}

func (tx *Tx) draftLoan(ctx context.Context, a approval.Actor, asked NewLoan) (l approval.Loan, err error) {
	l = approval.Loan{ID: approval.NewID("loan"), By: a.Email, From: asked.From, Until: asked.Until}
	if l.From.Before(tx.Now) {
		l.From = tx.Now
	}
	if err := checkPeriod(l, tx.Now); err != nil {
		return l, err
	}
	if l.To, err = tx.Person(ctx, approval.Name(approval.PersonID(asked.To))); err != nil {
		return l, err
	}
	borrower, active, err := tx.person(ctx, l.To)
	l.Roles = tx.Policy.Roles.Lent(a.Roles, borrower.Roles)
	switch {
	case err != nil:
		return l, err
	case l.To == "":
		return l, approval.Errorf(approval.BadRequest, "Name the colleague who decides for you.").At("to")
	case approval.SamePerson(l.To, l.By):
		return l, approval.Errorf(approval.Forbidden, "You cannot lend your roles to yourself.").At("to")
	case !active || len(l.Roles) == 0:
		return l, approval.Errorf(approval.Forbidden,
			"None of your own roles can be lent to %s. That takes an enabled user who holds a role that its delegate_to names.", l.To).At("to")
	}
	return l, nil
}

func checkPeriod(l approval.Loan, now time.Time) error {
	switch {
	case l.Until.IsZero():
		return approval.Errorf(approval.BadRequest, "Say until when the loan lasts.").At("until")
	case !l.Until.After(l.From):
		return approval.Errorf(approval.BadRequest, "A loan must end in the future, and after it begins.").At("until")
	case l.Until.Sub(l.From) > approval.LongestLoan:
		return approval.Errorf(approval.BadRequest, "A loan lasts at most %d days.", approval.LongestLoan/(24*time.Hour)).At("until")
	case l.From.After(now.AddDate(1, 0, 0)):
		return approval.Errorf(approval.BadRequest, "A loan must begin within a year.").At("from")
	}
	return nil
}

func (tx *Tx) lend(ctx context.Context, l approval.Loan) (approval.Loan, error) {
	for _, person := range []string{l.By, l.To} {
		open, err := tx.OpenLoans(ctx, person, tx.Now)
		if err != nil {
			return l, err
		}
		if i := slices.IndexFunc(open, l.Repeats); i >= 0 {
			return open[i], nil
		}
		if len(open) >= maxLoans {
			return l, approval.Errorf(approval.Conflict, "%s already has %d loans, the limit. End one first.", person, maxLoans).At("to")
		}
	}
	if err := tx.InsertLoan(ctx, l); err != nil {
		return l, err
	}
	for _, at := range []time.Time{l.From, l.Until} {
		if at.After(tx.Now) {
			tx.Enqueue(loanTimeJob{at}, at.Add(time.Millisecond))
		}
	}
	detail := fmt.Sprintf("%s lent %s to %s, from %s until %s.",
		l.By, strings.Join(l.Roles, " and "), l.To, l.From.UTC().Format(time.RFC3339), l.Until.UTC().Format(time.RFC3339))
	return l, recordLoan(tx.Tx, l, approval.EventLoanGiven, l.By, detail)
}

// EndLoan ends a loan early, for either side or an administrator. One that is over stays as it is.
func (e *Engine) EndLoan(ctx context.Context, a approval.Actor, id string) (loan approval.Loan, err error) {
	err = e.Act(ctx, e.policy.Snapshot(), a, approval.ScopeDecide, func(tx *Tx, a approval.Actor) error {
		if err := tx.Lock(ctx, loansLock); err != nil {
			return err
		}
		switch loan, err = tx.Loan(ctx, approval.Name(id)); {
		case err != nil:
			return store.Missing(err, "loan")
		case !tx.Policy.Roles.MayEndLoan(a, loan) && tx.Policy.Roles.Audits(a):
			return approval.Errorf(approval.Forbidden, "Only its lender, its borrower or an administrator can end a loan.")
		case !tx.Policy.Roles.MayEndLoan(a, loan):
			return approval.ErrNoSuch("loan")
		case loan.Over(tx.Now):
			return nil
		}
		return endLoan(ctx, tx.Tx, &loan, a.Email, "It was ended early.")
	})
	if err != nil {
		return approval.Loan{}, err
	}
	return loan, nil
}
