package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/policy"
)

type testCommand struct {
	File string `arg:"" help:"A YAML list of cases: name, tool, arguments and expect, and optionally agent, requester, roles, profile, facts, total and count."`
}

func (c *testCommand) Run(in *invocation) error {
	p, err := in.loadConfig()
	if err != nil {
		return err
	}
	data, err := os.ReadFile(c.File)
	if err != nil {
		return fmt.Errorf("read the cases: %w", err)
	}
	cases, err := p.Config.ParseCases(data)
	if problems, ok := errors.AsType[config.Problems](err); ok {
		return problemsIn(c.File, problems)
	}
	failed := 0
	for _, k := range cases {
		call := judgeCase(p, k)
		if found := differences(k, call); len(found) > 0 {
			failed++
			fmt.Fprintf(in.stdout, "FAIL %s (line %d): %s. %s\n", k.Name, k.Line, strings.Join(found, "; "), call.Reason)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, approval.Count(len(cases), "case"))
	}
	fmt.Fprintf(in.stdout, "%s passed.\n", approval.Count(len(cases), "case"))
	return nil
}

func judgeCase(p *policy.Snapshot, k config.Case) approval.Call {
	if k.Agent == "" {
		agents := p.AgentsWith(k.Tool)
		if len(agents) == 0 {
			return approval.Call{Decision: approval.Invalid, Reason: fmt.Sprintf("No agent has a tool named %q.", k.Tool)}
		}
		k.Agent = agents[0]
	}
	return engine.Test(p,
		engine.Trial{Agent: k.Agent, Tool: k.Tool, Requester: k.Requester, Profile: k.Profile, Arguments: string(k.Arguments), Facts: k.Facts},
		engine.Given{Roles: k.Roles, Total: approval.Amount(k.Total), Count: k.Count})
}

func differences(k config.Case, c approval.Call) (found []string) {
	verdict := cmp.Or(string(c.Verdict), string(approval.Invalid))
	if c.Decision == approval.Invalid && k.Verdict != verdict {
		return []string{"the call is invalid, so no rule saw it"}
	}
	if k.Verdict != "" && k.Verdict != verdict {
		found = append(found, fmt.Sprintf("the verdict is %s, not %s", verdict, k.Verdict))
	}
	if k.Rule != nil && *k.Rule != c.Rule {
		found = append(found, fmt.Sprintf("the rule is %s, not %s", cmp.Or(c.Rule, "none"), cmp.Or(*k.Rule, "none")))
	}
	if k.Team != nil && *k.Team != c.Team {
		found = append(found, fmt.Sprintf("the team is %s, not %s", cmp.Or(c.Team, "none"), cmp.Or(*k.Team, "none")))
	}
	if k.Approvals != nil && *k.Approvals != c.ApprovalsNeeded {
		found = append(found, fmt.Sprintf("it needs %s, not %d", approval.Count(c.ApprovalsNeeded, "approval"), *k.Approvals))
	}
	return found
}
