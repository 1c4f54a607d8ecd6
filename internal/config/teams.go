package config

import "cmp"

// HasTeams reports whether any tool or agent has a team.
func (c *Config) HasTeams() bool {
	for _, tool := range c.Tools {
		if tool.Team != "" {
			return true
		}
	}
	for _, agent := range c.Agents {
		if agent.Team != "" {
			return true
		}
	}
	return false
}

// TeamSetting returns the name or template that gives an agent's calls of a tool their team, or "".
func (c *Config) TeamSetting(agent, tool string) string {
	return cmp.Or(c.Tools[tool].Team, c.Agents[agent].Team)
}
