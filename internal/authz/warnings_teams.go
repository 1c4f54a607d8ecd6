package authz

import (
	"maps"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/rules"
)

// teams warns of each of a grant's teams that none of its calls can have.
func (c checker) teams(path string, grant config.Grant) (warnings config.Problems) {
	calls := c.callsOf(grant.Tools, grant.Agents)
	if len(grant.Teams) == 0 || len(calls) == 0 || slices.ContainsFunc(grant.Tools, c.tools.Open) {
		return nil
	}
	var teams []string
	for _, call := range calls {
		if call.Team != "" && !slices.Contains(teams, call.Team) {
			teams = append(teams, call.Team)
		}
	}
	if teams == nil {
		return config.Problems{c.cfg.Problem(path, "none of this grant's tools and agents has a team, so it covers no call; set team on one, or remove teams")}
	}
	for _, glob := range grant.Teams {
		if !slices.Contains(teams, anyTeam) && !slices.ContainsFunc(teams, approval.Glob(glob).Match) {
			warnings = append(warnings, c.cfg.Problem(path, "%q matches no team of this grant's tools and agents; %s", glob, config.Suggest(glob, teams)))
		}
	}
	return warnings
}

// escalation warns of each role that could approve none of the calls that are escalated to it.
func (c checker) escalation(path string, rule config.Rule) (warnings config.Problems) {
	if rule.Escalate == nil || slices.ContainsFunc(rule.Tools, c.tools.Open) {
		return nil
	}
	calls := c.callsOf(rule.Tools, rule.Agents)
	for _, to := range rule.Escalate.To {
		if len(calls) > 0 && !slices.ContainsFunc(calls, func(call approval.Call) bool { return c.takesOver(to, rule, call) }) {
			warnings = append(warnings, c.cfg.Problem(path,
				"rule %q escalates to %s, which has no grant that covers its calls; add one under the role's approve, or widen its teams or up_to", rule.Name, to))
		}
	}
	return warnings
}

// takesOver reports whether the role, or one that inherits it, has a grant for such a call at an amount that the rule may hold.
func (c checker) takesOver(to string, rule config.Rule, call approval.Call) bool {
	amount := c.cfg.Tools[call.Tool].Amount
	for _, held := range c.roles.held(c.roles.Names()) {
		covers := func(grant approval.Grant) bool {
			like := fitted(call, grant)
			if amount != nil && grant.UpTo != "" && rules.OnlyAbove(rule, *amount, grant.UpTo) {
				return false
			}
			if amount != nil { // so that no grant with a lower limit answers for this one
				like.Amount = grant.UpTo
			}
			return c.roles.Entitle([]string{held.name}, like)
		}
		if held.is[to] && slices.ContainsFunc(held.grants, covers) {
			return true
		}
	}
	return false
}

// loan warns of a delegate_to that lends nothing. A role without a grant still lends its place among
// a rule's reviewers, which counts if its holder can lend a grant by another role.
func (c checker) loan(name string) config.Problems {
	role := []string{name}
	if !c.roles.MayLend(role) || c.roles.MayApproveAny(role) {
		return nil
	}
	reviews := slices.ContainsFunc(c.cfg.Rules, func(r config.Rule) bool {
		return c.roles.HoldsAny(role, r.Reviewers) || r.Escalate != nil && c.roles.HoldsAny(role, r.Escalate.To)
	})
	if reviews && c.roles.MayApproveAny(slices.Collect(maps.Keys(c.roles.lendTo))) {
		return nil
	}
	return config.Problems{c.cfg.Problem("roles."+name+".delegate_to",
		"%s has no grant to lend, and delegate_to is not inherited; move it to a role that has one, or add a grant under approve", name)}
}
