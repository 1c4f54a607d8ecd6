package admin

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/policy"
	"countersign/web/templates"
)

func (h Pages) rulesPage(c *app.Context) error {
	users, err := h.Accounts.Users(c.Ctx(), c.Actor)
	if err != nil {
		return err
	}
	v := templates.RulesView{Teams: teamSources(c.Policy.Config)}
	for _, rule := range c.Policy.Config.Rules {
		v.Rules = append(v.Rules, describeRule(c.Policy, rule))
	}
	for _, role := range c.Policy.Roles.Names() {
		v.Roles = append(v.Roles, templates.HeldRole{RoleView: describeRole(c.Policy, role), Holders: holdersOf(role, users)})
	}
	return render(c, http.StatusOK, "Rules and roles", templates.AdminRules(v))
}

func teamSources(cfg *config.Config) (sources []templates.TeamSource) {
	add := func(kind, name, team string) {
		if team != "" {
			sources = append(sources, templates.TeamSource{Kind: kind, Name: name, Team: cfg.Written(team)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Tools)) {
		add("tool", name, cfg.Tools[name].Team)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Agents)) {
		add("agent", name, cfg.Agents[name].Team)
	}
	return sources
}

func holdersOf(role string, users []account.User) []account.User {
	return slices.DeleteFunc(slices.Clone(users), func(u account.User) bool { return u.Disabled || !slices.Contains(u.Roles, role) })
}

// describeRule gives expressions as the file has them, so that nothing from the environment shows.
func describeRule(p *policy.Snapshot, r config.Rule) templates.RuleView {
	v := templates.RuleView{
		Name: r.Name, Tools: r.Tools, Agents: r.Agents, Verdict: approval.Verdict(r.Then),
		When: p.Config.Written(r.When), Reason: p.Config.Written(r.Reason), PageOnly: r.PageOnly,
	}
	if r.Total != nil {
		v.Per, v.Within = p.Config.Written(r.Total.Per), view.Span(r.Total.Within)
	}
	if r.Approvals > 1 {
		v.Terms = append(v.Terms, fmt.Sprintf("%d approvals", r.Approvals))
	}
	if len(r.Reviewers) > 0 {
		v.Terms = append(v.Terms, "only "+strings.Join(r.Reviewers, " or "))
	}
	if r.TTL == config.Never {
		v.Terms = append(v.Terms, "never expires")
	} else if r.TTL > 0 {
		v.Terms = append(v.Terms, "expires after "+view.Span(r.TTL))
	}
	if r.Escalate != nil {
		v.EscalateTo, v.EscalateAfter = strings.Join(r.Escalate.To, " and "), view.Span(r.Escalate.After)
	}
	if r.Standing != nil {
		v.StandingPer, v.StandingMax = p.Config.Written(r.Standing.Per), view.Span(r.Standing.Max)
	}
	return v
}

// describeRole asks the policy, so that what a role inherits is included.
func describeRole(p *policy.Snapshot, name string) templates.RoleView {
	v, role := templates.RoleView{Name: name, May: view.Grants(p, name)}, []string{name}
	add := func(may bool, what string) {
		if may {
			v.May = append(v.May, what)
		}
	}
	chat, outside := p.AgentsOf(approval.Actor{Roles: role})
	add(len(chat)+len(outside) > 0, "Make requests to "+strings.Join(append(chat, outside...), ", "))
	add(p.Roles.MayActForOthers(role), "Act for other people")
	add(p.Roles.MayAudit(role), "Read and export the log")
	add(p.Roles.MayAdmin(role), "Manage users and tokens")
	borrowers := p.Config.Roles[name].DelegateTo
	add(len(borrowers) > 0, "Lend this role to a colleague who is "+strings.Join(borrowers, " or "))
	add(len(v.May) == 0, "Nothing")
	return v
}
