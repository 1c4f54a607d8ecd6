package authority

import (
	"errors"
	"fmt"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/authz"
)

// given is an approval or an edit, with what the log says of the authority for it.
type given struct {
	approval.Review
	version *version
	grants  []*Grant // that it rests on
	why     string   // why it does not count, if it does not

	// A reviewer who had just lost the role may have been too quick for that change. Then
	// the last check stops the call, unless an event after this place gave the role back.
	regainAfter int64
	unmatched   bool // by a standing approval of which the log does not show whom it is for
}

var errNoReview = errors.New("its call holds no review")

func (c *Checker) review(f *call, e event) error {
	logged := *e.Call
	if len(logged.Reviews) == 0 {
		return errNoReview
	}
	r := logged.Reviews[len(logged.Reviews)-1]
	v, isEdit := c.versions.byHash[logged.ConfigSHA256], r.Action == approval.Edit
	if isEdit {
		f.given, f.faults = nil, nil
	}
	f.compare(logged, v, isEdit)
	if f.need.Verdict == approval.VerdictConfirm && !f.asked().BelongsTo(r.Reviewer) {
		f.fault(fmt.Sprintf("%s answered it, though it was its requester's to confirm.", r.Reviewer))
	}
	// The first release put a new version's reviewers in place of the old ones, where no role was both.
	replacesReviewers := r.Channel == "" && v != f.version
	if f.measure(logged, v); v == nil || r.Action == approval.Reject {
		return nil
	}
	if isEdit {
		f.revise(logged)
	} else {
		f.raise(logged, v)
	}
	f.given = append(f.given, c.judge(f, r, e))
	if replacesReviewers {
		f.need.Reviewers = logged.Requirement().Reviewers
	}
	if e.Data != nil {
		return c.noteStanding(e)
	}
	return nil
}

// judge asks whether a review was within the reviewer's authority when it was given.
func (c *Checker) judge(f *call, r approval.Review, e event) given {
	r.Reason, r.Note = "", "" // they may be long
	g, of := given{Review: r, version: f.version}, f.asked()
	switch {
	case of.Overdue(e.At):
		g.why = fmt.Sprintf("%s approved it after its time had run out.", r.Reviewer)
	case of.Verdict == approval.VerdictConfirm && of.BelongsTo(r.Reviewer):
	case of.AskedBy(r.Reviewer):
		g.why = g.ownRequest()
	case r.For != "":
		c.byLoan(&g, of, e)
	default:
		c.byOwnRoles(&g, of, e)
	}
	return g
}

func (g given) ownRequest() string {
	return fmt.Sprintf("%s asked for it, and so cannot approve it.", g.Reviewer)
}

func (c *Checker) byOwnRoles(g *given, of approval.Call, e event) {
	for i, s := range c.people.byEmail[g.Reviewer].around(e.At) {
		roles := s.value.roleNames()
		if grant, err := g.version.roles.Check(approval.Actor{Email: g.Reviewer, Roles: roles}, authz.Decide, of); err == nil {
			if g.grants = s.value.grantsOf(g.version.needed(roles, grant, of)); i > 0 {
				g.regainAfter = e.place
			}
			return
		}
	}
	g.why = fmt.Sprintf("%s approved it, but %s.", g.Reviewer, c.people.now(g.Reviewer).lack())
}

func (c *Checker) byLoan(g *given, of approval.Call, e event) {
	borrower := c.people.now(g.Reviewer)
	for _, l := range c.loansInForce(g.For, g.Reviewer, e.At) {
		actor := approval.Actor{Email: g.Reviewer, Roles: borrower.roleNames(), Loans: []approval.Loan{l.Loan}}
		if grant, err := g.version.roles.Check(actor, authz.Decide, of); err == nil {
			lent := g.version.needed(g.version.roles.Lent(l.Roles, actor.Roles), grant, of)
			g.grants = slices.Concat([]*Grant{l.grant}, c.people.now(g.For).grantsOf(lent), borrower.grantsOf(actor.Roles))
			return
		}
	}
	g.why = fmt.Sprintf("%s approved it for %s, but the log has no loan in force that covers it.", g.Reviewer, g.For)
}

// byStanding is judge for the review that a standing approval gave a call at its proposal.
func (c *Checker) byStanding(f *call, r approval.Review, proposal event) given {
	s, why := c.useStanding(r, proposal)
	if s == nil {
		return given{Review: r, why: fmt.Sprintf("It went through on a standing approval of %s %s.", r.Reviewer, why)}
	}
	g := c.judge(f, r, proposal)
	g.grants, g.unmatched = append(g.grants, s.grant), s.like == ""
	return g
}

// needed returns those of the roles that a review rests on: that of its grant, or all if that is not enough by itself.
func (v *version) needed(roles []string, grant approval.Grant, of approval.Call) []string {
	if len(roles) > 1 && v.roles.Entitle([]string{grant.Role}, of) {
		return []string{grant.Role}
	}
	return roles
}
