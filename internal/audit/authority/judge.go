package authority

import (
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
	unmatched   bool // by a standing approval of which the log does not show what it is for
}

// judge asks whether a review was within the reviewer's authority when it was given.
func (c *Checker) judge(call *openCall, r approval.Review, e event) given {
	r.Reason, r.Note = "", "" // they may be long
	g, asked := given{Review: r, version: call.version}, call.asked()
	switch {
	case asked.Overdue(e.At):
		g.why = fmt.Sprintf("%s approved it after its time had run out.", r.Reviewer)
	case asked.Verdict == approval.VerdictConfirm && asked.BelongsTo(r.Reviewer):
	case asked.AskedBy(r.Reviewer):
		g.why = g.ownRequest()
	case r.For != "":
		c.byLoan(&g, asked, e)
	default:
		c.byOwnRoles(&g, asked, e)
	}
	return g
}

func (g *given) ownRequest() string {
	return fmt.Sprintf("%s asked for it, and so cannot approve it.", g.Reviewer)
}

func (c *Checker) byOwnRoles(g *given, call approval.Call, e event) {
	for i, s := range c.people.byEmail[g.Reviewer].around(e.At) {
		if grants, ok := g.version.entitles(g.Reviewer, s.value, call); ok {
			g.grants = grants
			if superseded := i > 0; superseded {
				g.regainAfter = e.place
			}
			return
		}
	}
	g.why = c.unentitled(g.Reviewer)
}

func (c *Checker) unentitled(reviewer string) string {
	return fmt.Sprintf("%s approved it, but %s.", reviewer, c.people.now(reviewer).lack())
}

func (c *Checker) byLoan(g *given, call approval.Call, e event) {
	borrower := c.people.now(g.Reviewer)
	for _, l := range c.loansInForce(g.Reviewer, e.At) {
		actor := approval.Actor{Email: g.Reviewer, Roles: borrower.roleNames(), Loans: []approval.Loan{l.Loan}}
		if grant, err := g.version.roles.Check(actor, authz.Decide, call); err == nil && l.By == g.For {
			lent := g.version.needed(g.version.roles.Lent(l.Roles, actor.Roles), grant, call)
			g.grants = slices.Concat([]*Grant{l.grant}, c.people.now(g.For).grantsOf(lent), borrower.grantsOf(actor.Roles))
			return
		}
	}
	g.why = fmt.Sprintf("%s approved it for %s, but the log has no loan in force that covers it.", g.Reviewer, g.For)
}

// byStanding is judge for the review that a standing approval gave a call at its proposal.
func (c *Checker) byStanding(call *openCall, r approval.Review, proposal event) given {
	s, why := c.useStanding(r, proposal)
	if s == nil {
		return given{Review: r, why: fmt.Sprintf("It went through on a standing approval of %s %s.", r.Reviewer, why)}
	}
	g := c.judge(call, r, proposal)
	g.grants, g.unmatched = append(g.grants, s.grant), s.like == "" || c.standing.compiled(s.Per) == nil
	return g
}

// entitles returns the grants by which a person's own roles let them decide a call.
func (v *version) entitles(email string, a account, call approval.Call) (_ []*Grant, ok bool) {
	roles := a.roleNames()
	grant, err := v.roles.Check(approval.Actor{Email: email, Roles: roles}, authz.Decide, call)
	if err != nil {
		return nil, false
	}
	return a.grantsOf(v.needed(roles, grant, call)), true
}

// needed returns those of the roles that a review rests on: that of its grant, or all if that is not enough by itself.
func (v *version) needed(roles []string, grant approval.Grant, call approval.Call) []string {
	if len(roles) > 1 && v.roles.Entitle([]string{grant.Role}, call) {
		return []string{grant.Role}
	}
	return roles
}
