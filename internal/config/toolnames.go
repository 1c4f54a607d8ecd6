package config

import (
	"slices"
	"strings"

	"countersign/internal/approval"
)

// ToolNames is what a check knows of the tools that exist.
type ToolNames struct {
	Names    []string // sorted
	unlisted []string // "<server>__" for each MCP server that has not told its tools
}

// ToolNames joins the file's own tools with those that MCP servers have listed.
func (c *Config) ToolNames(known []string) ToolNames {
	t := ToolNames{Names: slices.Clone(known)}
	for _, server := range keys(c.MCPServers) {
		if !matchesAny(server+"__*", known) {
			t.unlisted = append(t.unlisted, server+"__")
		}
	}
	for name := range c.Tools {
		if server, served := c.ServerOf(name); !served || slices.Contains(t.unlisted, server+"__") {
			t.Names = append(t.Names, name)
		}
	}
	slices.Sort(t.Names)
	t.Names = slices.Compact(t.Names)
	return t
}

// Open reports whether the glob may match a tool that is not among the names.
func (t ToolNames) Open(glob string) bool {
	head, _, starred := strings.Cut(glob, "*")
	return slices.ContainsFunc(t.unlisted, func(prefix string) bool {
		n := min(len(head), len(prefix))
		return (starred || len(head) > len(prefix)) && approval.Glob(head[:n]).Match(prefix[:n])
	})
}

// Unmatched returns a warning for each of the globs at a path that matches no tool.
func (c *Config) Unmatched(path string, globs []string, tools ToolNames) Problems {
	var warnings Problems
	for i, glob := range globs {
		if !tools.Open(glob) && !matchesAny(glob, tools.Names) {
			warnings = append(warnings, c.Problem(index(path, i), "%q matches no tool; %s", glob, Suggest(glob, tools.Names)))
		}
	}
	return warnings
}

// UnmatchedAgents returns a warning for each of the globs at a path that matches no agent.
func (c *Config) UnmatchedAgents(path string, globs []string) Problems {
	var warnings Problems
	for i, glob := range globs {
		if agents := keys(c.Agents); !matchesAny(glob, agents) {
			warnings = append(warnings, c.Problem(index(path, i), "%q matches no agent; %s", glob, Suggest(glob, agents)))
		}
	}
	return warnings
}

func matchesAny(glob string, names []string) bool {
	return slices.ContainsFunc(names, approval.Glob(glob).Match)
}
