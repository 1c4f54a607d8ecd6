package authority

import (
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// escalate admits the roles of an escalation, unless the log shows that it was not due.
func (c *Checker) escalate(call *openCall, e event) error {
	logged := *e.Call
	for _, s := range c.versions.inForce.around(e.At) {
		if logged.Rule == call.rule && c.escalationDue(call, s.value, e.At) {
			call.need, call.escalatedAt = call.need.Admitting(logged.EscalatedTo), logged.EscalatedAt
			call.raise(logged, s.value)
			break
		}
	}
	return nil
}

func (c *Checker) escalationDue(call *openCall, v *version, at time.Time) bool {
	i := slices.IndexFunc(v.rules, func(r config.Rule) bool { return r.Name == call.rule && r.Escalate != nil })
	if i < 0 {
		return false
	}
	rule, need := v.rules[i], call.need
	if len(rule.Reviewers) > 0 {
		need = need.And(approval.Requirement{Reviewers: [][]string{rule.Reviewers}})
	}
	return at.Sub(call.requestedAt) >= rule.Escalate.After || !c.anyoneCouldApprove(call, need, v, at)
}

// anyoneCouldApprove reports whether someone who could still add an approval was certainly entitled to.
func (c *Checker) anyoneCouldApprove(call *openCall, need approval.Requirement, v *version, at time.Time) bool {
	asked := call.asked().Requiring(need)
	for _, role := range v.roles.RolesFor(asked.Requiring(approval.Requirement{})) { // any with a grant that covers it
		for email := range c.people.holders[role] {
			person := c.people.byEmail[email][0]
			counts := slices.ContainsFunc(call.given, func(g given) bool { return slices.Contains(g.People(), email) })
			if at.Sub(person.since) >= overlap && !counts && !asked.AskedBy(email) && v.roles.Entitle(person.value.roleNames(), asked) {
				return true
			}
		}
	}
	return false
}
