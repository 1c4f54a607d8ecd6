package approval

import (
	"slices"
	"time"
)

// LongestLoan is how long a loan may last.
const LongestLoan = 90 * 24 * time.Hour

// Loan lets a colleague review by some of one's roles for a time. The API calls it a delegation.
type Loan struct {
	ID      string    `json:"id"`
	By      string    `json:"by"`
	To      string    `json:"to"`
	From    time.Time `json:"from"`
	Until   time.Time `json:"until"`
	Roles   []string  `json:"roles"`
	EndedAt time.Time `json:"ended_at,omitzero"` // if it was ended early
}

// Over reports whether the loan has run out or was ended.
func (l Loan) Over(now time.Time) bool { return !l.EndedAt.IsZero() || !now.Before(l.Until) }

// Repeats reports whether an open loan already lends all that this one would, until the same time.
func (l Loan) Repeats(open Loan) bool {
	return l.By == open.By && l.To == open.To && !open.From.After(l.From) && l.Until.Equal(open.Until) && slices.Equal(l.Roles, open.Roles)
}

// HeldOf returns the lent roles that are among those that the lender has now.
func (l Loan) HeldOf(held []string) []string {
	return slices.DeleteFunc(slices.Clone(l.Roles), func(role string) bool { return !slices.Contains(held, role) })
}

// Involves reports whether email is the lender or the borrower.
func (l Loan) Involves(email string) bool { return email == l.By || email == l.To }

// Event returns the record of a change of the loan.
func (l Loan) Event(kind EventType, actor, detail string) (Event, error) {
	data, err := Marshal(l)
	return Event{Type: kind, Actor: actor, Subject: l.To, Detail: detail, Data: data}, err
}

// ByLoan reports whether anyone reviewed, settled or corrected the call by a loan.
func (c Call) ByLoan() bool {
	return slices.ContainsFunc(c.Reviews, func(r Review) bool { return r.For != "" }) ||
		slices.ContainsFunc(c.Findings, func(f Finding) bool { return f.For != "" })
}
