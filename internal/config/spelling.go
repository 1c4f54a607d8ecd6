package config

import "strings"

// AgentNamed returns an agent's name as it is configured, where what was typed
// differs from exactly one by letter case or spaces around it.
func (c *Config) AgentNamed(typed string) string { return spelling(typed, c.Agents) }

// ToolNamed is AgentNamed for the tools that the file names.
func (c *Config) ToolNamed(typed string) string { return spelling(typed, c.Tools) }

func spelling[T any](typed string, configured map[string]T) string {
	typed = strings.TrimSpace(typed)
	var like []string
	for name := range configured {
		if strings.EqualFold(name, typed) {
			like = append(like, name)
		}
	}
	if len(like) == 1 {
		return like[0]
	}
	return typed
}
