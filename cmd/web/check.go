package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/policy"
	"countersign/internal/rules"
	"countersign/internal/tools"
)

type checkCommand struct {
	Strict bool `help:"Exit 1 on a warning too."`
}

func (c *checkCommand) Run(ctx context.Context, in *invocation) error {
	p, err := in.loadConfig()
	if err != nil {
		return err
	}
	cfg, catalog := p.Config, p.Tools
	catalog.Start(ctx)
	defer catalog.Close()

	var known []string
	for _, tool := range catalog.All() {
		known = append(known, tool.Name)
	}
	warnings := slices.Concat(rules.Warnings(cfg, known), authz.Warnings(cfg, known), catalog.Warnings(), tooManyTools(cfg, catalog),
		cfg.NotifyWarnings(), cfg.RetentionWarnings(), cfg.GatewayWarnings())
	for _, server := range catalog.Servers() {
		if server.Error != "" {
			warnings = append(warnings, cfg.Problem("mcp_servers."+server.Name, "%s", server.Error))
		}
		if server.Connected {
			if err := listServer(in, p, server); err != nil {
				return err
			}
		}
	}
	for _, warning := range warnings.Sorted() {
		fmt.Fprintln(in.stdout, "warning:", warning)
	}
	fmt.Fprintf(in.stdout, "%s is valid: %s, %s, %s, %s.\n", in.Config,
		approval.Count(len(cfg.Agents), "agent"), approval.Count(len(known), "tool"), approval.Count(len(cfg.Rules), "rule"), approval.Count(len(cfg.Roles), "role"))
	if c.Strict && len(warnings) > 0 {
		return fmt.Errorf("%s has %s, which --strict does not allow", in.Config, approval.Count(len(warnings), "warning"))
	}
	return nil
}

func tooManyTools(cfg *config.Config, catalog *tools.Catalog) (warnings config.Problems) {
	for name, agent := range cfg.Agents {
		if n := len(catalog.ForAgent(name)); n > llm.MaxTools && len(agent.Models) > 0 {
			warnings = append(warnings, cfg.Problem("agents."+name+".tools",
				"has %d tools, and some providers refuse any request with more than %d; list fewer", n, llm.MaxTools))
		}
	}
	return warnings
}

// listServer prints an MCP server's tools with the verdict that each agent would get.
func listServer(in *invocation, p *policy.Snapshot, server tools.ServerHealth) error {
	cfg := p.Config
	fmt.Fprintf(in.stdout, "MCP server %s has %s:\n", server.Name, approval.Count(server.Tools, "tool"))
	var rows [][]string
	for _, tool := range p.Tools.All() {
		if name, _ := cfg.ServerOf(tool.Name); name != server.Name {
			continue
		}
		agents := p.AgentsWith(tool.Name)
		for _, agent := range agents {
			rows = append(rows, []string{"  " + tool.Name, agent, possibleVerdicts(cfg, agent, tool.Name)})
		}
		if len(agents) == 0 {
			rows = append(rows, []string{"  " + tool.Name, "(no agent)", possibleVerdicts(cfg, "", tool.Name)})
		}
	}
	return in.table(rows)
}

// possibleVerdicts words the verdicts that a tool can get, before any arguments are known.
func possibleVerdicts(cfg *config.Config, agent, tool string) string {
	var verdicts []string
	last := "review (no rule matches)"
	for _, rule := range cfg.Rules {
		if !approval.MatchAny(rule.Tools, tool) || len(rule.Agents) > 0 && !approval.MatchAny(rule.Agents, agent) {
			continue
		}
		if rule.When == "" {
			last = fmt.Sprintf("%s (rule %s)", rule.Then, rule.Name)
			break
		}
		verdicts = append(verdicts, fmt.Sprintf("%s if rule %s matches", rule.Then, rule.Name))
	}
	return strings.Join(append(verdicts, last), ", else ")
}
