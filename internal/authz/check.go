package authz

import (
	"slices"

	"countersign/internal/approval"
)

// Act is something that a person may want to do with one call.
type Act int

// The acts.
const (
	See     Act = iota // know of it: as its requester, or as staff
	Oversee            // see it as staff, with its facts, total, request and notes
	Own                // withdraw, claim or report it
	Decide             // approve, edit or reject it, as requester or reviewer according to its verdict
	Review             // act on someone else's call by a grant, as in settling it
)

// Check is the one answer to "may this person decide or see this call?". It
// returns the grant that entitles them, which is empty where none is needed.
func (r *Roles) Check(a approval.Actor, act Act, c approval.Call) (approval.Grant, error) {
	own := c.OwnedBy(a)
	confirming := act == Decide && c.Verdict == approval.VerdictConfirm
	switch {
	case own && (act == See || act == Own || confirming):
		return approval.Grant{}, nil
	case act == See || act == Oversee:
		if !r.oversees(a, c) {
			return approval.Grant{}, approval.ErrNoSuch("call")
		}
		return approval.Grant{}, nil
	case act == Own:
		return approval.Grant{}, r.refusal(a, c, "Only the requester can do this.")
	case confirming:
		return approval.Grant{}, r.refusal(a, c, "Only the requester can confirm this call.")
	case own || c.AskedBy(a.Email):
		return approval.Grant{}, r.refusal(a, c, "Nobody reviews their own request.")
	}
	grant, ok := r.grantOfActor(a, c)
	if !ok {
		return grant, r.refusal(a, c, "None of your roles may review this call.")
	}
	return grant, nil
}

// refusal gives the reason only to someone who may know of the call.
func (r *Roles) refusal(a approval.Actor, c approval.Call, reason string) error {
	if _, err := r.Check(a, See, c); err != nil {
		return err
	}
	return approval.Errorf(approval.Forbidden, "%s", reason)
}

// May is Check for those who need only yes or no.
func (r *Roles) May(a approval.Actor, act Act, c approval.Call) bool {
	_, err := r.Check(a, act, c)
	return err == nil
}

// MayGive reports whether the actor could give the standing approval. That takes authority of their own.
func (r *Roles) MayGive(a approval.Actor, s approval.Standing) bool {
	a.Loans = nil
	return r.May(a, Review, s.Largest())
}

// MayRevoke reports whether the actor gave the standing approval, or could have.
func (r *Roles) MayRevoke(a approval.Actor, s approval.Standing) bool {
	return a.Has(approval.ScopeDecide) && (a.Email == s.By || r.MayGive(a, s))
}

func (r *Roles) oversees(a approval.Actor, c approval.Call) bool {
	if a.Has(approval.ScopeDecide) && a.Guest == nil && !c.OwnedBy(a) {
		if _, ok := r.grantOfActor(a, c); ok || c.ReviewedBy(a.Email) {
			return true
		}
	}
	return r.Audits(a)
}

// grantOfActor uses a person's own authority first.
func (r *Roles) grantOfActor(a approval.Actor, c approval.Call) (approval.Grant, bool) {
	if grant, ok := r.grantFor(a.Roles, c); ok {
		return grant, true
	}
	return r.grantByLoan(a, c)
}

// grantFor returns a grant that covers the call. If the call is narrowed to some
// roles, those must be held or inherited too, and a role that does both is preferred.
func (r *Roles) grantFor(roles []string, c approval.Call) (grant approval.Grant, ok bool) {
	held, reviewers := r.held(roles), c.Requirement().Reviewers
	if !satisfy(held, reviewers) {
		return grant, false
	}
	for _, one := range held {
		line := r.enforce(one, request{approve, c.Tool, c.Agent, c.Team, c.Amount, c.Currency, c.CurrencyVaries})
		if line != nil && satisfy([]*role{one}, reviewers) {
			return grantOf(one.name, line), true
		}
		if line != nil && !ok {
			grant, ok = grantOf(one.name, line), true
		}
	}
	return grant, ok
}

// Entitle reports whether the roles are enough to review the call, for someone who did not ask for it.
func (r *Roles) Entitle(roles []string, c approval.Call) bool {
	_, ok := r.grantFor(roles, c)
	return ok
}

// RolesFor returns the configured roles that are each enough to review the call.
func (r *Roles) RolesFor(c approval.Call) []string {
	return slices.DeleteFunc(r.Names(), func(name string) bool { return !r.Entitle([]string{name}, c) })
}
