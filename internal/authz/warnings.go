package authz

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// Warnings finds calls that nobody could decide, and grants that give nothing.
// Known names the tools that MCP servers have listed.
func Warnings(cfg *config.Config, known []string) config.Problems {
	p, err := New(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return config.Problems{cfg.Problem("roles", "%v", err)}
	}
	c := checker{p, cfg, cfg.ToolNames(known), p.Authority(p.Names()).Grants}
	var warnings config.Problems
	for _, agent := range slices.Sorted(maps.Keys(cfg.Agents)) {
		warnings = append(warnings, c.agent(agent)...)
	}
	for i, rule := range cfg.Rules {
		warnings = append(warnings, c.reviewers(fmt.Sprintf("rules.%d.reviewers", i), rule)...)
		warnings = append(warnings, c.escalation(fmt.Sprintf("rules.%d.escalate.to", i), rule)...)
	}
	for _, role := range p.Names() {
		warnings = append(warnings, slices.Concat(c.role(role), c.loan(role))...)
	}
	return warnings.Sorted()
}

type checker struct {
	roles  *Roles
	cfg    *config.Config
	tools  config.ToolNames
	grants []approval.Grant // of all roles
}

// anyTeam stands for the team of a call that a template gives one. No real one has capitals.
const anyTeam = "ANY"

// easiest returns, for each of the agent's tools, the call that takes least authority.
func (c checker) easiest(agent string) []approval.Call {
	var calls []approval.Call
	for _, tool := range c.tools.Names {
		if approval.MatchAny(c.cfg.Agents[agent].Tools, tool) {
			call := approval.Call{Agent: agent, Tool: tool, Team: c.cfg.TeamSetting(agent, tool)}
			if _, varies := config.Template(call.Team); varies {
				call.Team = anyTeam
			}
			if amount := c.cfg.Tools[tool].Amount; amount != nil {
				call.Amount, call.Currency, call.CurrencyVaries = "0", amount.Currency, amount.Varies()
			}
			calls = append(calls, call)
		}
	}
	return calls
}

// callsOf returns the easiest calls of those tools and agents. No agents means all.
func (c checker) callsOf(tools, agents []string) (calls []approval.Call) {
	for _, agent := range slices.Sorted(maps.Keys(c.cfg.Agents)) {
		if len(agents) == 0 || approval.MatchAny(agents, agent) {
			calls = append(calls, c.easiest(agent)...)
		}
	}
	return slices.DeleteFunc(calls, func(call approval.Call) bool { return !approval.MatchAny(tools, call.Tool) })
}

// fitted returns the call with the grant's currency and team, where it may have any. A glob matches itself.
func fitted(call approval.Call, grant approval.Grant) approval.Call {
	if call.CurrencyVaries {
		call.Currency = grant.Currency
	}
	if call.Team == anyTeam {
		call.Team = string(grant.Team)
	}
	return call
}

// reviewable reports whether some role could review the call, in any currency and team that it may have.
func (c checker) reviewable(call approval.Call) bool {
	return slices.ContainsFunc(c.grants, func(grant approval.Grant) bool {
		return grant.Tool.Match(call.Tool) && len(c.roles.RolesFor(fitted(call, grant))) > 0
	})
}

func (c checker) agent(agent string) config.Problems {
	var orphans []string
	for _, call := range c.easiest(agent) {
		if !c.reviewable(call) {
			orphans = append(orphans, named(call))
		}
	}
	if orphans == nil {
		return nil
	}
	return config.Problems{c.cfg.Problem("agents."+agent+".tools",
		"no role can approve %s, or settle a call whose outcome is unknown; add a grant under a role's approve", strings.Join(orphans, ", "))}
}

func (c checker) reviewers(path string, rule config.Rule) config.Problems {
	if len(rule.Reviewers) == 0 {
		return nil
	}
	for _, call := range c.callsOf(rule.Tools, rule.Agents) {
		if call.ReviewerRoles = rule.Reviewers; !c.reviewable(call) {
			return config.Problems{c.cfg.Problem(path, "rule %q leaves %s of agent %s to %s, with no grant to approve it; add one under the role's approve",
				rule.Name, named(call), call.Agent, strings.Join(rule.Reviewers, " or "))}
		}
	}
	return nil
}

// named returns a call's tool, with its team if that is always the same.
func named(call approval.Call) string {
	if call.Team == "" || call.Team == anyTeam {
		return call.Tool
	}
	return fmt.Sprintf("%s in the team %q", call.Tool, call.Team)
}

func (c checker) role(name string) config.Problems {
	role := c.cfg.Roles[name]
	warnings := c.cfg.UnmatchedAgents("roles."+name+".use", role.Use)
	for i, grant := range role.Approve {
		path := fmt.Sprintf("roles.%s.approve.%d", name, i)
		warnings = append(warnings, c.cfg.Unmatched(path+".tools", grant.Tools, c.tools)...)
		warnings = append(warnings, c.cfg.UnmatchedAgents(path+".agents", grant.Agents)...)
		warnings = append(warnings, c.teams(path+".teams", grant)...)
		for _, tool := range grant.Tools {
			if why := limitFault(grant, c.cfg.Tools[tool].Amount); why != "" && slices.Contains(c.tools.Names, tool) {
				warnings = append(warnings, c.cfg.Problem(path+".up_to", "%s %s", tool, why))
			}
		}
	}
	return warnings
}

// limitFault says why a grant's limit covers no call of a tool, if it does not.
func limitFault(grant config.Grant, amount *config.Amount) string {
	switch {
	case grant.UpTo == "" && grant.UpToIn == nil:
	case amount == nil:
		return "has no amount, so this grant never covers it; give the tool an amount, or grant it without up_to"
	case amount.Varies() && grant.UpToIn == nil:
		return "has several currencies, so a plain number never covers it; write a limit for each, as {EUR: 2000, JPY: 300000}"
	case !amount.Varies() && grant.UpToIn != nil && grant.UpToIn[amount.Currency] == "":
		return "is in none of these currencies, so this grant never covers it; name the tool's own, or write a plain number"
	}
	return ""
}
