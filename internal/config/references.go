package config

import (
	"slices"
	"strings"

	"countersign/internal/approval"
)

// checkReferences holds each section against the others. A rule or a grant may
// name a tool that is gone, so that taking a tool away is one edit; that is a warning.
func (r *reader) checkReferences() {
	c := r.cfg
	for _, name := range keys(c.Tools) {
		r.checkArguments("tools."+name, c.Tools[name])
	}
	for _, name := range keys(c.Agents) {
		r.checkBudget("agents."+name, c.Agents[name])
		r.checkEmbed("agents."+name, c.Agents[name])
		r.checkHold("agents."+name, c.Agents[name])
		r.checkAgentTools("agents."+name, c.Agents[name])
	}
	for i := range c.Rules {
		r.checkRule(i)
	}
	for _, name := range keys(c.Roles) {
		r.checkRole(name)
	}
	r.checkOAuth()
	if c.OIDC != nil {
		for _, group := range keys(c.OIDC.Roles) {
			r.checkRoles("oidc.roles."+group, c.OIDC.Roles[group])
		}
	}
}

func (r *reader) checkAgentTools(at string, a Agent) {
	for i, glob := range a.Tools {
		if !isGlob(glob) {
			r.checkTool(index(at+".tools", i), glob)
		}
		if tool, ok := r.cfg.externalTool(glob); ok && len(a.Models) > 0 {
			r.fail(index(at+".tools", i), "%q is external, and only an agent without models can have such a tool", tool)
		}
	}
	if tool := a.ToolChoice.Tool; tool != "" && len(a.Tools) > 0 {
		r.checkTool(at+".tool_choice.tool", tool)
		if !approval.MatchAny(a.Tools, tool) {
			r.fail(at+".tool_choice.tool", "%q is not one of this agent's tools; add it to them", tool)
		}
	}
}

func (r *reader) checkTool(at, name string) {
	_, declared := r.cfg.Tools[name]
	if _, served := r.cfg.ServerOf(name); !declared && !served {
		r.fail(at, "unknown tool %q; %s", name, Suggest(name, keys(r.cfg.Tools)))
	}
}

func (r *reader) checkRule(i int) {
	at, rule := index("rules", i), r.cfg.Rules[i]
	if first := slices.IndexFunc(r.cfg.Rules, func(other Rule) bool { return other.Name == rule.Name }); first < i && rule.Name != "" {
		r.fail(at+".name", "the rule on line %d is also named %q; rename one", r.cfg.lines[index("rules", first)], rule.Name)
	}
	r.checkAgents(at+".agents", rule.Agents)
	r.checkRoles(at+".reviewers", rule.Reviewers)
	if rule.Escalate != nil {
		r.checkRoles(at+".escalate.to", rule.Escalate.To)
	}
	// An allowed external call waits too: for its claim.
	_, claimed := r.cfg.externalTool(rule.Tools...)
	if rule.TTL != 0 && (rule.Then == "block" || rule.Then == "allow" && !claimed) {
		r.fail(at+".ttl", "does nothing with then: %s, because no call waits; remove it", rule.Then)
	}
}

func (r *reader) checkRole(name string) {
	at, role := "roles."+name, r.cfg.Roles[name]
	r.checkRoles(at+".inherits", role.Inherits)
	r.checkRoles(at+".delegate_to", role.DelegateTo)
	r.checkAgents(at+".use", role.Use)
	for i, grant := range role.Approve {
		r.checkAgents(index(at+".approve", i)+".agents", grant.Agents)
	}
	// Each cycle is reported once, at its first name.
	if cycle := r.cfg.inheritance(name, name, map[string]bool{}); cycle != nil && name == slices.Min(cycle) {
		r.fail(at+".inherits", "goes round in a cycle (%s -> %s); remove one step", name, strings.Join(cycle, " -> "))
	}
}

// inheritance returns the roles by which one role inherits another, if it does.
func (c *Config) inheritance(from, to string, seen map[string]bool) []string {
	seen[from] = true
	for _, parent := range c.Roles[from].Inherits {
		if parent == to {
			return []string{to}
		}
		if !seen[parent] {
			if rest := c.inheritance(parent, to, seen); rest != nil {
				return append([]string{parent}, rest...)
			}
		}
	}
	return nil
}

func (r *reader) checkRoles(at string, names []string) {
	for i, name := range names {
		if _, ok := r.cfg.Roles[name]; !ok {
			r.fail(index(at, i), "unknown role %q; %s", name, Suggest(name, keys(r.cfg.Roles)))
		}
	}
}

func (r *reader) checkAgents(at string, globs []string) {
	for i, name := range globs {
		if _, ok := r.cfg.Agents[name]; !ok && !isGlob(name) {
			r.fail(index(at, i), "unknown agent %q; %s", name, Suggest(name, keys(r.cfg.Agents)))
		}
	}
}

func (c *Config) externalTool(globs ...string) (string, bool) {
	for _, name := range keys(c.Tools) {
		if c.Tools[name].External && approval.MatchAny(globs, name) {
			return name, true
		}
	}
	return "", false
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?") }
