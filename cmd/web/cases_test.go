package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
)

// ruled returns a folder whose facts and MCP server are the shop, which should hear nothing.
func ruled(t *testing.T) (folder, *apptest.Shop) {
	f, shop := folder{t, t.TempDir()}, apptest.NewShop(t)
	require.NoError(t, os.WriteFile(f.config(), []byte(strings.ReplaceAll(`
tools:
  refund:
    parameters: {type: object, properties: {order: {type: string}, amount: {type: number}}, required: [order]}
    amount: {argument: amount}
    facts: {url: "SHOP/orders"}
    external: true
mcp_servers: {files: {url: "SHOP/mcp"}}
agents: {billing: {tools: [refund]}, support: {tools: [refund, "files__*"]}}
rules:
  - {name: overpaid, tools: [refund], when: args.amount > facts.paid, then: block}
  - {name: trial, tools: [refund], when: 'requester.profile.?plan.orValue("") == "007"', then: block}
  - {name: support, tools: [refund], agents: [support], then: confirm}
  - {name: staff, tools: [refund], when: '"manager" in requester.roles || requester.id == "ann@example.com"', then: review, approvals: 2}
  - {name: split, tools: [refund], total: {per: args.order, within: 24h}, when: total > 2000 || count > 3, then: review}
  - {name: routine, tools: [refund, files__read], then: allow}
roles: {manager: {approve: [{tools: ["*"]}]}}`, "SHOP", shop.URL)), 0o600))
	return f, shop
}

func (f folder) test(cases string) printed {
	file := filepath.Join(f.dir, "cases.yaml")
	require.NoError(f.t, os.WriteFile(file, []byte(cases), 0o600))
	return f.try("", "test", file)
}

func TestCasesPassWithNoDatabaseOrNetwork(t *testing.T) {
	t.Parallel()
	f, shop := ruled(t)
	const cases = `
- &small {name: small, tool: refund, arguments: {order: "${A1}", amount: 5}, facts: {paid: 9000}, expect: {verdict: allow, rule: routine, approvals: 0}}
- {<<: *small, name: digits, arguments: {order: A1, amount: 9000.00000000001}, expect: {verdict: Block}}
- {<<: *small, name: agent, agent: support, expect: {rule: support}}
- {<<: *small, name: roles, roles: [manager], expect: {approvals: 2}}
- {<<: *small, name: requester, requester: " Ann@Example.com", expect: {rule: staff}}
- {<<: *small, name: profile, profile: {plan: 007}, expect: {rule: trial}}
- {<<: *small, name: total at the limit, total: 2000, count: 3}
- {<<: *small, name: total over it, total: 2000.01, expect: {rule: split}}
- {<<: *small, name: count, count: 4, expect: {rule: split}}
- {<<: *small, name: no facts, facts: null, expect: {verdict: block, rule: overpaid}}
- {name: wrong arguments, tool: refund, arguments: {}, expect: {verdict: invalid}}
- {name: another agent's tool, tool: files__read, agent: billing, expect: {verdict: invalid}}
- {name: an MCP tool, tool: files__read, expect: {verdict: allow}}
- {name: no rule, tool: files__write, expect: {verdict: review, rule: null}}
`
	for _, text := range []string{cases, "\ufeff" + strings.ReplaceAll(cases, "\n", "\r\n")} {
		assert.Equal(t, printed{stdout: "14 cases passed.\n"}, f.test(text))
	}
	assert.Empty(t, shop.Ledger())
	files, err := os.ReadDir(f.dir)
	require.NoError(t, err)
	assert.Len(t, files, 2)
}

func TestEachCaseThatDiffersIsNamed(t *testing.T) {
	t.Parallel()
	f, _ := ruled(t)
	got := f.test(`- &small {name: passes, tool: refund, arguments: {order: A1, amount: 5}, facts: {paid: 9000}}
- {<<: *small, name: all three, expect: {verdict: review, rule: split, approvals: 1}}
- {name: misspelt, tool: refnud, expect: {verdict: block}}
- {name: no order, tool: refund, arguments: {amount: 5}}`)
	assert.Equal(t, exitFailure, got.status)
	assert.Contains(t, got.stderr, "3 of 4 cases failed")
	assert.NotContains(t, got.stdout, "passes")
	assert.Contains(t, got.stdout, "all three (line 2): the verdict is allow, not review; the rule is routine, not split; it needs 0 approvals, not 1")
	assert.Regexp(t, `misspelt \(line 3\).*refnud.*\n.*no order \(line 4\).*invalid.*order`, got.stdout)
}

func TestAWrongFileOfCasesNeverPasses(t *testing.T) {
	t.Parallel()
	f, _ := ruled(t)
	for cases, says := range map[string]string{
		"# nothing yet": "is required",
		"[]":            "is required",
		"- {name: a, tool: refund, expects: {verdict: allow}}": `did you mean "expect"`,
		"- {name: a, tool: refund, expect: {verdict: held}}":   "use one of allow, confirm, review, block",
		"- {name: a, tool: refund, expect: {verdict: }}":       "is empty",
		"- {name: a, tool: refund, roles: [manger]}":           `did you mean "manager"`,
		"- {name: a, tool: refund, arguments: 5}":              "must be a mapping",
		"- {name: a, tool: refund, profile: {plan: [a]}}":      "must be a single value",
		"- {name: a, tool: refund, profile: gold}":             "must be a mapping",
		`- {name: a, tool: refund, total: "2,000"}`:            "thousands separator",
	} {
		got := f.test(cases)
		assert.Equal(t, exitFailure, got.status, cases)
		assert.Contains(t, got.stderr, says, cases)
	}
}

func TestExplainUsesGivenFactsAndFetchesNone(t *testing.T) {
	t.Parallel()
	f, shop := ruled(t)
	const call = `{"order": "A1", "amount": 50}`
	assert.Regexp(t, `(?s)allow.*routine`, f.must("explain", "refund", call, "--facts", ` {"paid": 50} `))
	assert.Regexp(t, `(?s)block.*overpaid`, f.must("explain", "refund", call, "--facts", `{"paid": 49.99}`))
	assert.Empty(t, shop.Ledger())
}

func TestExplainTakesAProfile(t *testing.T) {
	t.Parallel()
	f, _ := ruled(t)
	explain := func(profile string) printed {
		return f.try("", "explain", "refund", `{"order": "A1", "amount": 50}`, "--facts", `{"paid": 50}`, "--profile", profile)
	}
	assert.Regexp(t, `(?s)block.*trial`, explain(` { "plan" : "007" } `).stdout)
	assert.Regexp(t, `(?s)allow.*routine`, explain(`{}`).stdout)
	for _, wrong := range []string{`{"plan": 7}`, `{"plan": null}`, `null`, `[]`, `{`, ``} {
		got := explain(wrong)
		assert.Equal(t, exitUsage, got.status, wrong)
		assert.Contains(t, got.stderr, "JSON object of strings", wrong)
	}
}
