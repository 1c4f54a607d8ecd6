package authority

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
)

type loan struct {
	approval.Loan
	grant *Grant
}

func (c *Checker) changeLoan(e event) error {
	var l approval.Loan
	if err := json.Unmarshal(e.Data, &l); err != nil {
		return err
	}
	open := slices.DeleteFunc(c.loans[l.To], func(other *loan) bool { return other.ID == l.ID || other.Over(e.At.Add(-overlap)) })
	if e.Type == approval.EventLoanGiven {
		grant := newGrant(e, KindLoan, l.To, strings.Join(l.Roles, " and "))
		grant.By, grant.Until = l.By, l.Until
		open = append(open, &loan{l, grant})
	}
	c.loans[l.To] = open
	return nil
}

// loansInForce returns those to a borrower, each with the roles that the lender has held ever since giving it.
// They need no allowance for overlap, since a borrower's commit waits for any change of either side.
func (c *Checker) loansInForce(to string, at time.Time) (loans []loan) {
	for _, l := range c.loans[to] {
		lender := c.people.now(l.By)
		if lender.disabled || at.Before(l.From) || l.Over(at) {
			continue
		}
		var held []string
		for _, role := range lender.roles {
			if role.place < l.grant.place {
				held = append(held, role.Name)
			}
		}
		left := *l
		left.Roles = l.HeldOf(held)
		loans = append(loans, left)
	}
	return loans
}
