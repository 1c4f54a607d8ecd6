package authz

import (
	"slices"

	"countersign/internal/approval"
)

// Lent returns those of a lender's roles that may be lent to someone with the borrower's.
func (r *Roles) Lent(lender, borrower []string) []string {
	return slices.DeleteFunc(slices.Clone(lender), func(name string) bool {
		return r.lendTo[name] == nil || !r.HoldsAny(borrower, r.lendTo[name])
	})
}

// MayLend reports whether any of the roles can be lent at all.
func (r *Roles) MayLend(roles []string) bool {
	return slices.ContainsFunc(roles, func(name string) bool { return r.lendTo[name] != nil })
}

// MayBorrow reports whether any role can be lent to someone with these.
func (r *Roles) MayBorrow(roles []string) bool {
	held := r.held(roles)
	for _, borrowers := range r.lendTo {
		if satisfy(held, [][]string{borrowers}) {
			return true
		}
	}
	return false
}

// HoldsAny reports whether the roles are, or inherit, one of the wanted.
func (r *Roles) HoldsAny(roles, wanted []string) bool {
	return satisfy(r.held(roles), [][]string{wanted})
}

// MayEndLoan reports whether the actor is one of its two sides, or an administrator.
func (r *Roles) MayEndLoan(a approval.Actor, l approval.Loan) bool {
	return l.Involves(a.Email) || r.MayAdmin(a.Roles)
}

// grantByLoan returns a lender's grant that covers the call. It prefers a lender who can still add an approval.
func (r *Roles) grantByLoan(a approval.Actor, c approval.Call) (grant approval.Grant, ok bool) {
	for _, loan := range a.Loans {
		lent, covers := r.grantFor(r.Lent(loan.Roles, a.Roles), c)
		if !covers || c.AskedBy(loan.By) {
			continue
		}
		lent.For = loan.By
		if !c.ApprovedBy(loan.By) {
			return lent, true
		}
		grant, ok = lent, true
	}
	return grant, ok
}

// withLent returns all roles that the actor reviews by. No single review may mix them.
func (r *Roles) withLent(a approval.Actor) []string {
	roles := a.Roles
	for _, loan := range a.Loans {
		roles = slices.Concat(roles, r.Lent(loan.Roles, a.Roles))
	}
	return roles
}
