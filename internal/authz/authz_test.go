package authz_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/config"
)

const tools = `
tools:
  refund: {external: true, amount: {argument: amount}}
  wire: {external: true}
agents:
  support: {tools: [refund]}
  billing: {tools: [refund, wire]}
`

const roles = `
roles:
  customer: {use: [support]}
  app: {use: ["bill*"], act_for_others: true}
  clerk: {approve: [{tools: ["ref*d"], agents: [billing], up_to: 0.3}]}
  manager: {inherits: [customer], approve: [{tools: [refund], up_to: 2000}]}
  director: {inherits: [manager], approve: [{tools: ["*"]}]}
  owner: {inherits: [director, auditor]}
  treasury: {approve: [{tools: [refund], up_to: 9007199254740992}]}
  legal: {}
  auditor: {audit: true}
  admin: {admin: true}
`

func parse(t testing.TB, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]byte(text), func(string) (string, bool) { return "", false })
	require.NoError(t, err)
	return cfg
}

func compile(t testing.TB, text string) *authz.Roles {
	t.Helper()
	p, err := authz.New(parse(t, text), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return p
}

func refund(amount approval.Amount, reviewers ...string) approval.Call {
	return approval.Call{Tool: "refund", Agent: "support", Amount: amount, ReviewerRoles: reviewers}
}

// review asks whether someone with the roles may review another's call, and returns the role that entitles them.
func review(p *authz.Roles, held []string, c approval.Call) (string, bool) {
	grant, err := p.Check(approval.Actor{Email: "someone@example.com", Roles: held, Scopes: approval.Scopes()}, authz.Review, c)
	return grant.Role, err == nil
}

func TestEachRoleHasOnlyItsOwnAndInheritedRights(t *testing.T) {
	p := compile(t, tools+roles)
	for role, want := range map[string][]string{
		"customer": {"support"},
		"app":      {"billing", "act"},
		"clerk":    {"refund"},
		"manager":  {"support", "refund"},
		"owner":    {"support", "audit", "refund", "wire"},
		"auditor":  {"audit"},
		"admin":    {"admin"},
		"legal":    nil,
		"Admin":    nil,
		"*":        nil,
		"":         nil,
	} {
		held := []string{role}
		var got []string
		for right, has := range map[string]bool{
			"support": p.MayUse(held, "support"), "billing": p.MayUse(held, "billing"), "act": p.MayActForOthers(held),
			"audit": p.MayAudit(held), "admin": p.MayAdmin(held), "refund": p.MayApproveTool(held, "refund"), "wire": p.MayApproveTool(held, "wire"),
		} {
			if has {
				got = append(got, right)
			}
		}
		assert.ElementsMatch(t, want, got, role)
	}
	assert.True(t, p.Known("legal"))
	assert.False(t, p.Known("Legal"))
}

func TestNoRolesMeansNoRights(t *testing.T) {
	assert.False(t, compile(t, tools+roles).MayUse(nil, "support"))
	empty := compile(t, "roles: {guest: {}}")
	assert.False(t, empty.MayAdmin([]string{"guest"}))
	assert.Empty(t, empty.RolesFor(refund("1")))
}

func TestLimitsAreInclusiveAndExact(t *testing.T) {
	p := compile(t, tools+roles)
	unlimited := []string{"director", "owner"}
	for amount, limited := range map[approval.Amount][]string{
		"0": {"manager", "treasury"}, "300": {"manager", "treasury"}, "2000.00": {"manager", "treasury"}, "2e3": {"manager", "treasury"},
		"2000.01": {"treasury"}, "10000": {"treasury"}, "9007199254740992": {"treasury"},
		"9007199254740993": nil, "-1": nil, "": nil,
	} {
		assert.ElementsMatch(t, append(limited, unlimited...), p.RolesFor(refund(amount)), amount)
	}
}

func TestAGrantIsBoundToItsToolsAndAgents(t *testing.T) {
	p := compile(t, tools+roles)
	assert.Contains(t, p.RolesFor(approval.Call{Tool: "refund", Agent: "billing", Amount: "0.3"}), "clerk")
	assert.NotContains(t, p.RolesFor(approval.Call{Tool: "refund", Agent: "support", Amount: "0.3"}), "clerk")
	assert.NotContains(t, p.RolesFor(approval.Call{Tool: "refund_all", Agent: "billing", Amount: "0.3"}), "clerk")
}

func TestReviewersNarrowAndGrantNothing(t *testing.T) {
	p := compile(t, tools+roles)
	both := refund("5", "director")
	both.AlsoReviewerRoles = [][]string{{"legal"}}
	for _, c := range []struct {
		held []string
		call approval.Call
		want string
	}{
		{[]string{"manager"}, refund("5", "director"), ""},
		{[]string{"owner"}, refund("5", "director"), "owner"},
		{[]string{"manager", "director"}, refund("5", "director"), "director"},
		{[]string{"legal"}, refund("5", "legal"), ""},
		{[]string{"legal", "manager"}, refund("5", "legal"), "manager"},
		{[]string{"legal", "manager"}, refund("5000", "legal"), ""},
		{[]string{"removed", "manager"}, refund("5", "removed"), ""},
		{[]string{"director"}, both, ""},
		{[]string{"legal", "manager"}, both, ""},
		{[]string{"legal", "owner"}, both, "owner"},
	} {
		role, ok := review(p, c.held, c.call)
		assert.Equal(t, c.want, role, c.held)
		assert.Equal(t, c.want != "", ok, c.held)
	}
}

func TestInheritanceHasNoDepthLimit(t *testing.T) {
	text := "roles:\n  r0: {audit: true}\n"
	for i := 1; i <= 30; i++ {
		text += fmt.Sprintf("  r%d: {inherits: [r%d]}\n", i, i-1)
	}
	assert.True(t, compile(t, text).MayAudit([]string{"r30"}))
}

// covers is what a database filter makes of an Authority.
func covers(a approval.Authority, call approval.Call) bool {
	named := len(call.ReviewerRoles) == 0 || slices.ContainsFunc(a.Roles, func(r string) bool { return slices.Contains(call.ReviewerRoles, r) })
	return named && slices.ContainsFunc(a.Grants, func(g approval.Grant) bool {
		amount, countable := call.Amount.Countable()
		limit, limited := g.UpTo.Decimal()
		return g.Tool.Match(call.Tool) && g.Agent.Match(call.Agent) && (!limited || countable && !amount.GreaterThan(limit))
	})
}

func TestAuthorityAgreesWithEnforcementUnderConcurrentUse(t *testing.T) {
	p := compile(t, tools+roles)
	var wg sync.WaitGroup
	for seed := range uint64(4) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			pick := func(from ...string) string { return from[random.IntN(len(from))] }
			some := func() (roles []string) {
				for range random.IntN(3) {
					roles = append(roles, pick("clerk", "manager", "director", "owner", "treasury", "legal", "admin", "removed"))
				}
				return roles
			}
			for range 500 {
				held := some()
				call := approval.Call{
					Tool: pick("refund", "wire"), Agent: pick("support", "billing"), ReviewerRoles: some(),
					Amount: approval.Amount(pick("", "-1", "0.3", "0.31", "2000", "10000")),
				}
				_, ok := review(p, held, call)
				assert.Equal(t, ok, covers(p.Authority(held), call), "%v %+v", held, call)
			}
		})
	}
	wg.Wait()
}

func TestWarningsFindWhatNobodyCouldDecide(t *testing.T) {
	assert.Empty(t, authz.Warnings(parse(t, tools+roles), nil))
	for text, want := range map[string]string{
		`roles: {m: {approve: [{tools: [refund]}]}}`:                                      "line 7: agents.billing.tools: no role can approve wire",
		`roles: {m: {approve: [{tools: ["*"], up_to: 5}]}}`:                               "no role can approve wire",
		`roles: {m: {approve: [{tools: ["*"], agents: [billing]}]}}`:                      "agents.support.tools: no role can approve refund",
		`roles: {m: {approve: [{tools: ["*", refnud]}]}}`:                                 `"refnud" matches no tool; did you mean "refund"?`,
		`roles: {m: {use: ["x*"], approve: [{tools: ["*"]}]}}`:                            `"x*" matches no agent`,
		`roles: {m: {approve: [{tools: ["*"]}, {tools: [wire], up_to: 5}]}}`:              "wire has no amount",
		roles + `rules: [{name: big, tools: [refund], then: review, reviewers: [legal]}]`: `rule "big" leaves refund of agent billing to legal`,
	} {
		warnings := authz.Warnings(parse(t, tools+text), nil)
		assert.Len(t, warnings, 1, text)
		assert.ErrorContains(t, warnings, want)
	}
}

func TestWarningsFindLimitsInTheWrongCurrency(t *testing.T) {
	warnings := func(currency, upTo string) config.Problems {
		return authz.Warnings(parse(t, `
tools: {pay: {external: true, amount: {argument: n, currency: "`+currency+`"}}}
agents: {a: {tools: [pay]}}
roles: {m: {approve: [{tools: [pay], up_to: `+upTo+`}]}}`), nil)
	}
	assert.Empty(t, warnings("{{ args.c }}", "{JPY: 5}"))
	assert.Empty(t, warnings("EUR", "{EUR: 5}"))
	assert.ErrorContains(t, warnings("{{ args.c }}", "5"), "a plain number never covers it")
	assert.ErrorContains(t, warnings("EUR", "{JPY: 5}"), "is in none of these currencies")
}

func TestWarningsCoverListedMCPTools(t *testing.T) {
	cfg := parse(t, `{mcp_servers: {files: {command: [x]}}, agents: {a: {tools: ["files__*"]}}, roles: {m: {approve: [{tools: [files__read]}]}}}`)
	assert.Empty(t, authz.Warnings(cfg, nil))
	assert.ErrorContains(t, authz.Warnings(cfg, []string{"files__read", "files__write"}), "no role can approve files__write")
}

func BenchmarkReviewer(b *testing.B) {
	p := compile(b, tools+roles)
	for b.Loop() {
		review(p, []string{"manager"}, refund("1800"))
	}
}

func TestListsOfToolsAndAgentsAgreeWithTheSingleAnswers(t *testing.T) {
	r := compile(t, tools+roles)
	names := []string{"refund", "refunds", "refd", "wire", "support", "billing", "bill", "bil", "é", ""}
	for _, role := range append(r.Names(), "unknown") {
		held := []string{role, "legal"}
		inCharge, usable := r.ToolsInCharge(approval.Actor{Roles: held}, names), r.UsableAgents(held, names)
		for _, name := range names {
			assert.Equal(t, r.MayApproveTool(held, name), slices.Contains(inCharge, name), "%s and the tool %q", role, name)
			assert.Equal(t, r.MayUse(held, name), slices.Contains(usable, name), "%s and the agent %q", role, name)
		}
	}
}
