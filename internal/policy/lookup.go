package policy

import (
	"cmp"
	"maps"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/money"
	"countersign/internal/tools"
)

// Agent returns an agent's settings, which are empty if there is no such agent.
func (s *Snapshot) Agent(name string) config.Agent { return s.Config.Agents[name] }

// AgentsOf names the agents that the actor may use: those that chat, and those driven from outside.
func (s *Snapshot) AgentsOf(a approval.Actor) (chat, outside []string) {
	if a.Guest != nil {
		return []string{a.Guest.Agent}, nil
	}
	for _, name := range s.Roles.UsableAgents(a.Roles, slices.Sorted(maps.Keys(s.Config.Agents))) {
		if len(s.Agent(name).Models) > 0 {
			chat = append(chat, name)
		} else {
			outside = append(outside, name)
		}
	}
	return chat, outside
}

// AgentsWith names the agents that have the tool. An MCP server's tool need not be listed.
func (s *Snapshot) AgentsWith(tool string) []string {
	_, served := s.Config.ServerOf(tool)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Config.Agents)), func(agent string) bool {
		if _, listed := s.Tools.Get(tool); served && !listed {
			return !approval.MatchAny(s.Agent(agent).Tools, tool)
		}
		_, has := s.Tools.Lookup(agent, tool)
		return !has
	})
}

// ToolOf returns a stored call's tool, unless its agent no longer has it.
func (s *Snapshot) ToolOf(c approval.Call) (*tools.Tool, error) {
	tool, ok := s.Tools.Lookup(c.Agent, c.Tool)
	if !ok || tool.External != c.External {
		return nil, approval.Errorf(approval.ToolMissing, "The agent %q no longer has the tool %q.", c.Agent, c.Tool)
	}
	return tool, nil
}

// AmountOf returns the amount that a call has under this configuration, also
// while its tool's MCP server is not connected.
func (s *Snapshot) AmountOf(c approval.Call) approval.Amount {
	return s.Tools.Settings(c.Tool).AmountOf(c.Arguments)
}

// AmountArgument names the argument that is a tool's amount, or is empty.
func (s *Snapshot) AmountArgument(tool string) string {
	if amount := s.Config.Tools[tool].Amount; amount != nil {
		return amount.Argument
	}
	return ""
}

// CurrencyVaries reports whether a tool's currency is worked out for each call.
func (s *Snapshot) CurrencyVaries(tool string) bool { return s.Config.Tools[tool].Amount.Varies() }

// UnitOf returns the unit of a tool's amounts in a currency or, for "", in its only one.
func (s *Snapshot) UnitOf(tool, currency string) money.Unit {
	return s.Tools.Settings(tool).Unit(currency)
}

// AgentTitle returns an agent's name in words, also once it is no longer configured.
func (s *Snapshot) AgentTitle(name string) string { return cmp.Or(s.Agent(name).Title, name) }

// ToolTitle returns a tool's name in words, also once it is no longer configured.
func (s *Snapshot) ToolTitle(name string) string {
	if tool, ok := s.Tools.Get(name); ok {
		return tool.Title
	}
	return tools.Label(name)
}

// CallTitle returns a call's tool in words, with its amount if it has one.
func (s *Snapshot) CallTitle(c approval.Call) string {
	if c.Amount == "" {
		return s.ToolTitle(c.Tool)
	}
	return s.ToolTitle(c.Tool) + ", " + money.Of(c).Format(c.Amount)
}

// WithAmount returns a snapshot for describing a tool's calls from a time when it had another amount.
func (s *Snapshot) WithAmount(tool string, amount *config.Amount) *Snapshot {
	past := *s
	past.Tools = s.Tools.WithAmount(tool, amount)
	return &past
}
