package config_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/config"
)

const governed = `
providers: {p: {kind: openai, api_key: private}}
mcp_servers: {s: {command: [private], env: {A: private}}}
tools:
  t:
    amount: {argument: n, currency: EUR}
    editable: [n]
    facts: {url: "http://private.test", headers: {A: private}}
    http: {url: "http://private.test", headers: {A: private}}
rules:
  - {name: r, tools: [t], total: {per: args.id, within: 24h}, when: 'total > 5 && args.key != "${SECRET}"', then: review, approvals: 2, reviewers: [m], ttl: 90s}
agents: {a: {tools: [t], instructions: private, approvals: {ttl: never}}}
roles: {m: {approve: [{tools: [t], up_to: 100}]}, u: {use: [a], audit: false}}
notify: {slack: {webhook_url: "http://private.test"}}
oidc: {issuer: "http://private.test", client_id: private, client_secret: private, roles: {leads: [m]}}
`

func TestThePolicyHoldsNoSecretAndIgnoresThem(t *testing.T) {
	policy := string(parse(t, governed).Policy())
	require.True(t, json.Valid([]byte(policy)))
	assert.Contains(t, policy, `total > 5 && args.key != \"${SECRET}\"`)
	assert.NotContains(t, policy, secret)
	assert.NotContains(t, policy, "private")

	rewritten := "# a comment\n" + strings.NewReplacer("private", "rotated", "24h", "1d", "then: review", "then: Review").Replace(governed)
	assert.Equal(t, policy, string(parse(t, rewritten).Policy()))
}

func TestEveryChangeOfRuleOrRoleChangesThePolicy(t *testing.T) {
	policy := string(parse(t, governed).Policy())
	for from, to := range map[string]string{
		"total > 5": "total > 6", "args.id": "args.order", "24h": "25h", "approvals: 2": "approvals: 3", "reviewers: [m]": "reviewers: [u]",
		"90s": "91s", "never": "1h", "up_to: 100": "up_to: 100.01", "audit: false": "audit: true", "use: [a]": "inherits: [m]",
		"argument: n": "argument: m", "editable: [n]": "editable: []", "leads: [m]": "leads: [u]", "a: {tools: [t]": "a: {tools: []",
	} {
		assert.NotEqual(t, policy, string(parse(t, strings.Replace(governed, from, to, 1)).Policy()), to)
	}
}

func TestAnotherValueOfAVariableInARuleChangesThePolicy(t *testing.T) {
	withLimit := func(limit string) string {
		cfg, err := config.Parse([]byte(`rules: [{name: r, tools: [t], when: "args.n < ${LIMIT}", then: allow}]`), func(string) (string, bool) { return limit, true })
		require.NoError(t, err)
		return string(cfg.Policy())
	}
	assert.NotEqual(t, withLimit("100"), withLimit("100000"))
}
