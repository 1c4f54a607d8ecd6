package tools

import (
	"cmp"
	"maps"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// team is a tool's or an agent's setting. It has one of the two.
type team struct {
	name     string
	template *template
}

// team returns nil for no text.
func (k *compiler) team(text string) *team {
	if text == "" {
		return nil
	}
	t := k.template(k.forRequest, "team", text)
	if t == nil {
		return &team{name: text}
	}
	if t.expression.Uses("args") {
		k.warn("team", "reads args, which the model chooses, and with it who reviews the call; read the team from facts or the requester")
	}
	return &team{template: t}
}

// agentTeams compiles each agent's team. It serves all the agent's tools, so it may read any argument or fact.
func (k *compiler) agentTeams() map[string]*team {
	teams := map[string]*team{}
	for _, name := range slices.Sorted(maps.Keys(k.cfg.Agents)) {
		k.at, k.entry = "agents."+name, config.Tool{Facts: &config.Facts{}}
		k.schema = k.entry.Schema()
		teams[name] = k.team(k.cfg.Agents[name].Team)
	}
	return teams
}

// TeamOf returns the team of a call with its facts, or "" if it has none or that cannot be worked out.
func (c *Catalog) TeamOf(call approval.Call) string {
	t := cmp.Or(c.entry(call.Tool).team, c.teams[call.Agent])
	switch {
	case t == nil:
		return ""
	case t.template == nil:
		return t.name
	}
	value, err := t.template.value(scopeOf(call))
	if err != nil || !approval.Present(value) || approval.IsContainer(value) {
		return ""
	}
	if name := approval.TeamName(approval.PlainText(value)); len(name) <= approval.MaxName {
		return name
	}
	return ""
}
