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
	if r.Action == approval.Edit {
		f.given, f.faults = nil, nil
	}
	f.compare(e, r.Action == approval.Edit)
	if f.Verdict == approval.VerdictConfirm && !f.BelongsTo(r.Reviewer) {
		f.fault(fmt.Sprintf("%s answered it, though it was its requester's to confirm.", r.Reviewer))
	}
	v := c.versionOf(f, e)
	if v == nil || r.Action == approval.Reject {
		return nil
	}
	// The first release put a new version's reviewers in place of the old ones, where no role was both.
	replacesReviewers := r.Channel == "" && logged.ConfigSHA256 != f.ConfigSHA256
	if r.Action == approval.Edit {
		f.revise(logged)
	} else {
		f.raise(logged, v.roles)
		f.measure(logged)
	}
	f.given = append(f.given, c.judge(f.Call, r, v, e))
	if replacesReviewers {
		f.ReviewerRoles, f.AlsoReviewerRoles = logged.ReviewerRoles, logged.AlsoReviewerRoles
	}
	if e.Data != nil {
		return c.noteStanding(e)
	}
	return nil
}

// raise takes whatever more the call needs by an event. Only an edit or an escalation makes it need less.
func (f *call) raise(logged approval.Call, roles *authz.Roles) {
	if logged.Requirement().StricterThan(f.Requirement()) {
		f.Rule = logged.Rule
	}
	f.Call = f.Requiring(roles.Simplify(f.Requirement().And(logged.Requirement())))
}

// judge asks whether a review was within the reviewer's authority when it was given.
func (c *Checker) judge(of approval.Call, r approval.Review, v *version, e event) given {
	g := given{Review: r, version: v}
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
func (c *Checker) byStanding(of approval.Call, r approval.Review, v *version, proposal event) given {
	s, why := c.useStanding(r, proposal)
	if s == nil {
		return given{Review: r, why: fmt.Sprintf("It went through on a standing approval of %s %s.", r.Reviewer, why)}
	}
	g := c.judge(of, r, v, proposal)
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
