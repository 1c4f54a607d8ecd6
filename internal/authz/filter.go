package authz

import (
	"maps"
	"slices"
	"strings"

	"countersign/internal/approval"
)

// Filter says which calls of a view the actor may see, in a form that can become
// SQL. It covers the same calls as Check.
func (r *Roles) Filter(a approval.Actor, view approval.View) approval.Reader {
	if a.Guest != nil {
		return approval.Reader{Guest: a.Guest}
	}
	reader := approval.Reader{Email: a.Email, All: view == approval.ViewAll && r.Audits(a)}
	if !a.Has(approval.ScopeDecide) {
		return reader
	}
	reader.Reviews, reader.Authority = true, r.Authority(a.Roles)
	for _, loan := range a.Loans {
		lent := r.Authority(r.Lent(loan.Roles, a.Roles))
		lent.For = loan.By
		reader.Lent = append(reader.Lent, lent)
	}
	return reader
}

// Authority returns all that the roles may review.
func (r *Roles) Authority(roles []string) approval.Authority {
	var a approval.Authority
	inherited, granted := map[string]bool{}, map[approval.Grant]bool{}
	for _, held := range r.held(roles) {
		maps.Copy(inherited, held.is)
		for _, grant := range held.grants {
			if !granted[grant] {
				granted[grant], a.Grants = true, append(a.Grants, grant)
			}
		}
	}
	a.Roles = slices.Sorted(maps.Keys(inherited))
	return a
}

// ToolsInCharge returns those of the tools on which the actor has a grant, of their own or by a loan.
func (r *Roles) ToolsInCharge(a approval.Actor, tools []string) []string {
	var globs []approval.Glob
	for _, grant := range r.Authority(r.withLent(a)).Grants {
		globs = append(globs, grant.Tool)
	}
	return matching(globs, tools)
}

// NamedTeams returns the teams that the actor's grants spell out, and whether they cover no others.
func (r *Roles) NamedTeams(a approval.Actor) (teams []string, all bool) {
	all = true
	for _, grant := range r.Authority(r.withLent(a)).Grants {
		if grant.Team == noTeams || strings.ContainsAny(string(grant.Team), "*?") {
			all = false
		} else {
			teams = append(teams, string(grant.Team))
		}
	}
	return teams, all
}

// TeamsInCharge returns the teams of the pairs on which the actor has a grant, of their own or by a loan.
func (r *Roles) TeamsInCharge(a approval.Actor, pairs []approval.TeamTool) (teams []string) {
	if len(pairs) == 0 {
		return nil
	}
	grants := r.Authority(r.withLent(a)).Grants
	for _, pair := range pairs {
		covers := func(g approval.Grant) bool {
			return g.Tool.Match(pair.Tool) && (g.Team == noTeams || g.Team.Match(pair.Team))
		}
		if !slices.Contains(teams, pair.Team) && slices.ContainsFunc(grants, covers) {
			teams = append(teams, pair.Team)
		}
	}
	return teams
}

// UsableAgents returns those of the agents for which MayUse is true.
func (r *Roles) UsableAgents(roles, agents []string) []string {
	var globs []approval.Glob
	for _, held := range r.held(roles) {
		globs = append(globs, held.uses...)
	}
	return matching(globs, agents)
}

// matching returns the names that fit any of the globs, without trying every glob on every name.
func matching(globs []approval.Glob, names []string) (fitting []string) {
	byStart := map[string][]approval.Glob{} // by what comes before any wildcard
	for _, glob := range globs {
		start := string(glob)
		if wildcard := strings.IndexAny(start, "*?"); wildcard >= 0 {
			start = start[:wildcard]
		}
		byStart[start] = append(byStart[start], glob)
	}
	for _, name := range names {
		for end := range len(name) + 1 {
			if slices.ContainsFunc(byStart[name[:end]], func(g approval.Glob) bool { return g.Match(name) }) {
				fitting = append(fitting, name)
				break
			}
		}
	}
	return fitting
}
