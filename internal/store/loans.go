package store

import (
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/live"
)

const loanColumns = `id, lender, borrower, starts_at, ends_at, loans.roles, ended_at`

func loanFields(l *approval.Loan) []any {
	return []any{&l.ID, &l.By, &l.To, micros{&l.From}, micros{&l.Until}, asJSON{&l.Roles}, micros{&l.EndedAt}}
}

// Loan returns one loan.
func (q Queries) Loan(ctx context.Context, id string) (approval.Loan, error) {
	return one(ctx, q, loanFields, `SELECT `+loanColumns+` FROM loans WHERE id = $1`, id)
}

// OpenLoans returns the loans by or to a person, or everyone's for "", that are in force or yet to begin.
func (q Queries) OpenLoans(ctx context.Context, email string, now time.Time) ([]approval.Loan, error) {
	return all(ctx, q, loanFields, `
		SELECT `+loanColumns+` FROM loans WHERE ended_at IS NULL AND ends_at > $2 AND $1 IN (lender, borrower, '')
		ORDER BY starts_at, id`, email, at(now))
}

// LoansTo returns the loans to a person that are in force, each with those of its roles that the lender still has.
// It is urgent, as the rest of signing in is.
func (q Queries) LoansTo(ctx context.Context, email string, now time.Time) ([]approval.Loan, error) {
	return q.loansInForce(Urgent(ctx), `borrower = $2`, at(now), email)
}

// LoansInForce is LoansTo for everyone.
func (q Queries) LoansInForce(ctx context.Context, now time.Time) ([]approval.Loan, error) {
	return q.loansInForce(ctx, `TRUE`, at(now))
}

// loansInForce takes the time as its first argument.
func (q Queries) loansInForce(ctx context.Context, condition string, args ...any) (loans []approval.Loan, err error) {
	type row struct {
		loan approval.Loan
		held []string
	}
	err = each(ctx, q.reading("loans", "users"), func(r *row) []any { return append(loanFields(&r.loan), asJSON{&r.held}) }, func(r row) error {
		r.loan.Roles = r.loan.HeldOf(r.held)
		loans = append(loans, r.loan)
		return nil
	}, `SELECT `+loanColumns+`, users.roles FROM loans JOIN users ON email = lender
		WHERE `+condition+` AND ended_at IS NULL AND ends_at > $1 AND starts_at <= $1 AND NOT disabled ORDER BY starts_at, id`, args...)
	return loans, err
}

// InsertLoan adds a loan.
func (tx *Tx) InsertLoan(ctx context.Context, l approval.Loan) error {
	tx.Publish(live.Users)
	return tx.exec(ctx, `INSERT INTO loans (id, lender, borrower, starts_at, ends_at, roles, ended_at) VALUES (`+placeholders(1, 7)+`)`, loanFields(&l)...)
}

// NarrowLoan leaves a loan only some of its roles.
func (tx *Tx) NarrowLoan(ctx context.Context, id string, roles []string) error {
	return tx.execOne(ctx, `UPDATE loans SET roles = $2 WHERE id = $1`, id, asJSON{roles})
}

// EndLoan ends a loan as of now.
func (tx *Tx) EndLoan(ctx context.Context, id string) error {
	tx.Publish(live.Users)
	return tx.execIf(ctx, `UPDATE loans SET ended_at = $2 WHERE id = $1 AND ended_at IS NULL`, id, at(tx.Now))
}
