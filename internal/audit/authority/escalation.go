package authority

import (
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// escalate admits the roles of an escalation, unless the log shows that it was not due.
func (c *Checker) escalate(f *call, e event) error {
	logged := *e.Call
	for _, s := range c.versions.inForce.around(e.At) {
		if logged.Rule == f.rule && c.escalationDue(f, s.value, e.At) {
			f.need, f.escalatedAt = f.need.Admitting(logged.EscalatedTo), logged.EscalatedAt
			f.raise(logged, s.value)
			break
		}
	}
	return nil
}

func (c *Checker) escalationDue(f *call, v *version, at time.Time) bool {
	i := slices.IndexFunc(v.rules, func(r config.Rule) bool { return r.Name == f.rule && r.Escalate != nil })
	if i < 0 {
		return false
	}
	rule, need := v.rules[i], f.need
	if len(rule.Reviewers) > 0 {
		need = need.And(approval.Requirement{Reviewers: [][]string{rule.Reviewers}})
	}
	return at.Sub(f.requestedAt) >= rule.Escalate.After || !c.anyoneCouldApprove(f, v.roles.RolesFor(f.asked().Requiring(need)), at)
}

// anyoneCouldApprove reports whether someone who could still add an approval certainly held one of the roles.
func (c *Checker) anyoneCouldApprove(f *call, roles []string, at time.Time) bool {
	for _, role := range roles {
		for email := range c.people.holders[role] {
			settled := at.Sub(c.people.byEmail[email][0].since) >= overlap
			counts := slices.ContainsFunc(f.given, func(g given) bool { return g.Reviewer == email || g.For == email })
			if settled && !counts && !f.asked().AskedBy(email) {
				return true
			}
		}
	}
	return false
}
