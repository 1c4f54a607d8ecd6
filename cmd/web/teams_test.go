package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

const regional = `
tools:
  refund:
    parameters: {type: object, properties: {order: {type: string}, amount: {type: number}}}
    amount: {argument: amount}
    facts: {url: "http://127.0.0.1:1/orders"}
    team: "{{ facts.region }}"
    external: true
  mail: {external: true}
agents: {support: {tools: [refund, mail]}}
rules:
  - name: large
    tools: [refund]
    when: args.amount > 2000
    then: review
    reviewers: [manager]
    escalate: {after: 4h, to: [director]}
    standing: {per: args.order, max: 7d}
roles:
  manager: {}
  eu-manager: {inherits: [manager], approve: [{tools: [refund], teams: [eu]}], delegate_to: [eu-manager, us-manager]}
  us-manager: {inherits: [manager], approve: [{tools: [refund], teams: ["us*"]}]}
  director: {approve: [{tools: [refund], up_to: 9000}]}
  clerk: {approve: [{tools: [mail]}]}
`

// regionalWith returns a folder with that configuration, after replacing texts by others in turn.
func regionalWith(t *testing.T, changes ...string) folder {
	f := folder{t, t.TempDir()}
	require.NoError(t, os.WriteFile(f.config(), []byte(strings.NewReplacer(changes...).Replace(regional)), 0o600))
	return f
}

func TestCheckKnowsTeams(t *testing.T) {
	t.Parallel()
	const team, limit = `team: "{{ facts.region }}"`, "up_to: 9000"
	for _, c := range []struct{ changes, warnings []string }{
		{nil, nil},
		{[]string{limit, "up_to: 2000.01"}, nil},
		{[]string{limit, "teams: [apac]"}, nil},
		{[]string{"to: [director]", "to: [manager]"}, nil},
		{[]string{"after: 4h", "after: 2d", "then: review", "then: review\n    ttl: never"}, nil},
		{[]string{"manager: {}", "manager: {delegate_to: [clerk]}"}, nil},
		{[]string{limit, "up_to: 2000"}, []string{`escalate.to: rule "large" escalates to director, which has no grant`}},
		{[]string{"to: [director]", "to: [director, clerk]"}, []string{"escalates to clerk, which has no grant"}},
		{[]string{"after: 4h", "after: 1d"}, []string{"escalates after 24h, but its calls expire after 24h"}},
		{[]string{"then: review", "then: review\n    ttl: 1h"}, []string{"its calls expire after 1h"}},
		{[]string{"manager: {}", "manager: {}\n  temp: {delegate_to: [clerk]}"}, []string{"temp has no grant to lend"}},
		{[]string{"manager: {}", "manager: {delegate_to: [clerk]}", ", delegate_to: [eu-manager, us-manager]", ""}, []string{"manager has no grant to lend"}},
		{[]string{"then: review", "then: review\n    approvals: 2"}, []string{"needs 2 approvals, so it can have no standing approval"}},
		{[]string{"per: args.order", "per: args.odrer"}, []string{`reads args.odrer, which none of its tools declares; did you mean "order"?`}},
		{[]string{"[mail]}]}", "[mail], teams: [eu]}]}"}, []string{"no role can approve mail,", "none of this grant's tools and agents has a team"}},
		{[]string{team, "team: EU"}, []string{`"us*" matches no team of this grant's`}},
		{[]string{team, "team: eu", limit, "teams: [us]"}, []string{"escalates to director", `"us*" matches no team`, `"us" matches no team`}},
		{[]string{"mail: {", "mail: {team: legal, ", "[mail]}]}", "[mail], teams: [lgeal]}]}"}, []string{`no role can approve mail in the team "legal"`, `did you mean "legal"?`}},
		{[]string{"support: {", "support: {" + team + ", "}, []string{"agents.support.team: reads facts, but there are none for mail,"}},
		{[]string{"support: {", `support: {team: "{{ has(facts.region) ? facts.region : 'hq' }}", `}, nil},
	} {
		lines := strings.Split(regionalWith(t, c.changes...).must("check"), "warning: ")[1:]
		if assert.Len(t, lines, len(c.warnings), c.changes) {
			for i, want := range c.warnings {
				assert.Contains(t, lines[i], want, c.changes)
			}
		}
	}
}

func TestExplainAndTestKnowTeams(t *testing.T) {
	t.Parallel()
	f := regionalWith(t)
	explain := func(arguments, facts string) string {
		return strings.Join(strings.Fields(f.must("explain", "refund", arguments, "--facts", facts)), " ")
	}
	assert.Contains(t, explain(`{"order": "A1", "amount": 3000}`, `{"region": "EU"}`), "Team: eu Approvals: 1 Decided by: eu-manager "+
		"Escalates: to director after 4h, or at once if no enabled person can approve it Then decided by: director, eu-manager "+
		"Standing approval: permitted where args.order = A1, for at most 168h")
	assert.Regexp(t, `Team: none .* Decided by: nobody.* Then decided by: director Standing approval: not permitted.* no value`, explain(`{"amount": 3000}`, `{}`))
	f = regionalWith(t, "args.amount > 2000", "args.amount > facts.paid")
	assert.Contains(t, explain(`{"order": "A1", "amount": 3000}`, `{"region": "EU"}`), "not permitted. This call is held because a rule failed.")

	got := f.test(`
- &eu {name: eu, tool: refund, arguments: {amount: 5}, facts: {region: Eu, paid: 9}, expect: {team: " EU"}}
- {name: no team, tool: mail, expect: {team: null}}
- {name: empty, tool: mail, expect: {team: ""}}
- {<<: *eu, name: another, expect: {team: us}}
- {<<: *eu, name: none, expect: {team: null}}`)
	assert.Contains(t, got.stderr, "2 of 5 cases failed")
	assert.Regexp(t, `another .* the team is eu, not us.*\n.*none .* the team is eu, not none`, got.stdout)
}

func TestReplayExportAndVerifyKnowTeams(t *testing.T) {
	t.Parallel()
	s := apptest.NewTeams(t, dbtest.SQLite(t))
	refund := func(order, amount string) string {
		return s.Propose("customer", "issue_refund", apptest.RefundOn(order, amount)).ID
	}
	s.Finished(s.Decide("eu", refund("EU-1", "3000"), apptest.ApproveStanding("4000", 3)).ID)
	used := s.Finished(refund("EU-1", "3001")).ID
	escalated := refund("APAC-1", "3000")
	require.False(t, s.Call(escalated).EscalatedAt.IsZero())
	s.Lend("us", "deputy", time.Hour)
	s.Finished(s.Decide("deputy", refund("US-1", "3000"), apptest.Edit(apptest.RefundOn("US-2", "2500"))).ID)

	dir := t.TempDir()
	command := func(overlay string, args ...string) string {
		text := string(s.ConfigText(apptest.Teams, overlay))
		for name, value := range s.Env {
			text = strings.ReplaceAll(text, "${"+name+"}", value)
		}
		file := filepath.Join(dir, "draft.yaml")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		got := typed(t, "", append(args, "--config", file, "--data", s.Database.Dir)...)
		require.Zero(t, got.status, got.stderr)
		return got.stdout
	}
	require.NoError(t, s.Stop())
	assert.Equal(t, "0 of 4 calls would get another verdict.\n", command("{}", "replay"))
	assert.Regexp(t, `(?s)^0 of 4 calls would get another verdict.\n2 calls would belong to another team.*`+escalated+`.*review \(large\), team "apac" +review \(large\), team "eu"`,
		command("tools: {issue_refund: {team: eu}}", "replay"))

	rows := command("{}", "export", "--format", "jsonl", "--team", "EU")
	assert.Equal(t, 2, strings.Count(rows, "\n"))
	assert.Contains(t, rows, used)
	pack := filepath.Join(dir, "eu.zip")
	require.NoError(t, os.WriteFile(pack, []byte(command("{}", "export", "--format", "pack", "--team", "EU")), 0o600))
	report := command("{}", "verify", pack)
	assert.Regexp(t, `(?s)hold 2 calls .*team eu.*Not proved: that these are all of the team's calls.* 2 other calls`, report)
	assert.NotContains(t, report, "exactly")
}

func TestExplainSaysWhatIsPageOnly(t *testing.T) {
	t.Parallel()
	f := regionalWith(t, "then: review", "then: review\n    page_only: true")
	for arguments, want := range map[string]bool{`{"amount": 3000}`: true, `{"amount": 5}`: false, `{"order": "the rule fails"}`: true} {
		out := f.must("explain", "refund", arguments, "--facts", `{"region": "EU"}`)
		assert.Equal(t, want, strings.Contains(out, "Slack gets only the link"), out)
	}
}
