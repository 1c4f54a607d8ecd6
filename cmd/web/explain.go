package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/internal/server"
)

type explainCommand struct {
	Tool      string  `arg:"" help:"The tool's name."`
	Arguments string  `arg:"" name:"json" help:"The call's arguments, as a JSON object."`
	Agent     string  `help:"The agent that makes the call. By default the first that has the tool." placeholder:"NAME"`
	Requester string  `help:"The person for whom it is made." placeholder:"EMAIL"`
	Facts     *string `help:"Use these facts, a JSON object, and fetch none." placeholder:"JSON"`
	Profile   *string `help:"The requester's profile, a JSON object of strings, as an application would give it." placeholder:"JSON"`

	profile approval.Profile
}

// Validate is called by kong.
func (c *explainCommand) Validate() error {
	if c.Facts != nil && !approval.Arguments(*c.Facts).IsObject() {
		return errors.New(`--facts must be a JSON object, such as '{"paid": 9000}'`)
	}
	if c.Profile == nil {
		return nil
	}
	given := approval.Arguments(strings.TrimSpace(*c.Profile))
	isOther := func(f approval.Field) bool { return f.Value[0] != '"' } // Unmarshal would take null for ""
	if json.Unmarshal([]byte(given), &c.profile) != nil || c.profile == nil || slices.ContainsFunc(given.Fields(), isOther) {
		return errors.New(`--profile must be a JSON object of strings, such as '{"tier": "gold"}'`)
	}
	return c.profile.Check()
}

func (c *explainCommand) Run(ctx context.Context, in *invocation) error {
	return in.withCore(ctx, func(core *server.Core) error {
		p := core.Policy.Snapshot()
		if _, isMCP := p.Config.ServerOf(c.Tool); isMCP {
			p.Tools.Start(ctx)
		}
		if c.Agent == "" {
			agents := p.AgentsWith(c.Tool)
			if len(agents) == 0 {
				return fmt.Errorf("no agent has a tool named %q", c.Tool)
			}
			c.Agent = agents[0]
		}
		trial := engine.Trial{Agent: c.Agent, Tool: c.Tool, Arguments: c.Arguments, Requester: c.Requester, Profile: c.profile}
		if c.Facts != nil {
			trial.Facts = json.RawMessage(*c.Facts)
		}
		call, err := core.Engine.Explain(ctx, trial)
		if err != nil {
			return err
		}
		if call.Decision == approval.Invalid {
			return fmt.Errorf("the call would be invalid: %s", call.Reason)
		}
		return in.table(explanation(p, call))
	})
}

func explanation(p *policy.Snapshot, e engine.Explanation) [][]string {
	c := e.Call
	rows := [][]string{{"Verdict:", string(c.Verdict)}, {"Rule:", cmp.Or(c.Rule, "none")}}
	if c.Reason != "" {
		rows = append(rows, []string{"Reason:", c.Reason})
	}
	rows = append(rows, []string{"Agent:", c.Agent})
	if p.Config.HasTeams() {
		rows = append(rows, []string{"Team:", cmp.Or(c.Team, "none")})
	}
	if t := c.Total; t != nil {
		rows = append(rows, []string{"Total:", fmt.Sprintf("%s in %s with %s = %s", money.Of(c).Format(t.Amount), approval.Count(t.Count, "call"), t.Per, t.Value)})
	}
	switch c.Verdict {
	case approval.VerdictConfirm:
		rows = append(rows, []string{"Decided by:", "the requester"})
		rows = append(rows, pageOnly(p, c)...)
	case approval.VerdictReview:
		rows = append(rows,
			[]string{"Approvals:", strconv.Itoa(c.ApprovalsNeeded)},
			[]string{"Decided by:", deciders(p, c)})
		rows = slices.Concat(rows, escalation(p, c), standingApproval(p, e), pageOnly(p, c))
	}
	if c.Amount != "" {
		rows = append(rows, []string{"Amount:", money.Of(c).Format(c.Amount)})
	}
	if r := c.Request; r != nil {
		rows = append(rows, []string{"Request:", strings.TrimSpace(r.Method + " " + r.Path + " " + c.RequestBody())})
	}
	return rows
}

func escalation(p *policy.Snapshot, c approval.Call) [][]string {
	rule := p.Rules.Escalation(c.Rule)
	if rule == nil {
		return nil
	}
	return [][]string{
		{"Escalates:", fmt.Sprintf("to %s after %s, or at once if no enabled person can approve it", strings.Join(rule.To, " and "), config.SpellDuration(rule.After))},
		{"Then decided by:", deciders(p, c.Requiring(c.Requirement().Admitting(rule.To)))},
	}
}

// standingApproval says nothing where no rule has standing.
func standingApproval(p *policy.Snapshot, e engine.Explanation) [][]string {
	if !slices.ContainsFunc(p.Config.Rules, func(r config.Rule) bool { return r.Standing != nil }) {
		return nil
	}
	s, longest, err := p.Rules.Standing(e.Call)
	text := fmt.Sprintf("permitted where %s = %s, for at most %s", s.Per, s.Value, config.SpellDuration(longest))
	if err != nil {
		text = "not permitted. " + err.Error()
	} else if e.RuleFailed {
		text = "not permitted. This call is held because a rule failed."
	}
	return [][]string{{"Standing approval:", text}}
}

func pageOnly(p *policy.Snapshot, c approval.Call) [][]string {
	if !p.Rules.PageOnly(c) {
		return nil
	}
	return [][]string{{"Page only:", "Slack gets only the link, and no buttons"}}
}

func deciders(p *policy.Snapshot, c approval.Call) string {
	if roles := p.Roles.RolesFor(c); len(roles) > 0 {
		return strings.Join(roles, ", ")
	}
	if needed := c.Requirement(); len(needed.Reviewers) > 1 {
		return "no one role; it takes a person who is " + needed.ReviewersInWords()
	}
	return "nobody: no role has a grant that covers it"
}
