package rules_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/rules"
)

// base has ten lines, so the first rule is on line 11.
const base = `tools:
  refund: {external: true, amount: {argument: amount}, facts: {url: "http://shop.test/"}}
  email: {external: true, parameters: {properties: {to: {type: string}}}}
mcp_servers: {files: {command: [files]}}
agents:
  support: {tools: [refund, email, "files__*"]}
  billing: {tools: [refund]}
roles: {director: {}, legal: {}}

rules:
`

func parse(t testing.TB, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]byte(text), func(string) (string, bool) { return "whsec_aHVudGVyMg==", true })
	require.NoError(t, err)
	return cfg
}

func withRules(t testing.TB, lines ...string) *config.Config {
	t.Helper()
	return parse(t, base+"  - {"+strings.Join(lines, "}\n  - {")+"}\n")
}

func compile(t testing.TB, lines ...string) *rules.Set {
	t.Helper()
	set, err := rules.New(withRules(t, lines...))
	require.NoError(t, err)
	return set
}

func call(tool, args, facts string) approval.Call {
	in := approval.Call{Agent: "support", Tool: tool, Requester: "ann@example.com", Arguments: approval.Arguments(args), Facts: []byte(facts)}
	in.Amount = approval.Amount(in.Arguments.Get("amount"))
	return in
}

func refund(amount string) approval.Call {
	return call("refund", `{"order":"A1","amount":`+amount+`}`, "")
}

// after evaluates a call that follows others in each of its totals.
func after(set *rules.Set, in approval.Call, amount string, count int) rules.Result {
	others := set.Totals(in)
	for i := range others {
		others[i].Amount, others[i].Count = decimal.RequireFromString(amount), count
	}
	return set.Evaluate(in, others)
}

func needs(verdict approval.Verdict, approvals int, reviewers ...[]string) approval.Requirement {
	return approval.Requirement{Verdict: verdict, Approvals: approvals, Reviewers: reviewers}
}

func TestTheFirstMatchGivesTheVerdict(t *testing.T) {
	set := compile(t,
		`name: billing, tools: [refund], agents: ["bill*"], then: block`,
		`name: huge, tools: [refund], when: args.amount > 9000, then: review, approvals: 2, reviewers: [director], ttl: 3d, reason: Huge.`,
		`name: large, tools: [refund], when: args.amount > 2000, then: confirm`,
		`name: rest, tools: ["ref*"], then: allow`)
	billing := refund("1")
	billing.Agent = "billing"

	assert.Equal(t, rules.Result{Requirement: needs("block", 0), Rule: "billing", Reason: `The rule "billing" does not allow this.`}, set.Evaluate(billing, nil))
	assert.Equal(t, rules.Result{Requirement: needs("review", 2, []string{"director"}), Rule: "huge", Reason: "Huge.", TTL: 72 * time.Hour}, set.Evaluate(refund("9001"), nil))
	assert.Equal(t, rules.Result{Requirement: needs("confirm", 1), Rule: "large", Reason: `The rule "large" asks for confirmation.`}, set.Evaluate(refund("2000.01"), nil))
	assert.Equal(t, rules.Result{Requirement: needs("allow", 0), Rule: "rest", Reason: `The rule "rest" allows this.`}, set.Evaluate(refund("2000"), nil))
	assert.Equal(t, rules.Result{Requirement: needs("review", 1), Reason: "No rule covers this request, so it needs review."}, set.Evaluate(call("email", "{}", ""), nil))
}

func TestConditionsAreExactHoweverNumbersAreSpelt(t *testing.T) {
	in := call("refund", `{"amount":0.2,"whole":20.0,"big":9007199254740993,"list":[1,2.5],"to":"Bo@Example.com","flag":false,"none":null}`,
		`{"paid":0.3,"refunded":0.1,"long":0.30000000000000000001,"at":"2026-01-02T00:00:00Z"}`)
	for _, condition := range []string{
		`args.amount + facts.refunded == facts.paid`, `!(0.1 + 0.2 > 0.3)`, `facts.paid - 0.1 >= args.amount`, `args.amount * 2 > facts.paid`,
		`args.amount * 2 + 0.5 == 0.9`, `size(args.list) * 1.5 == 3`, `args.whole / 8 == 2.5`, `7 / 2 == 3.5`, `1 / 3 * 3 == 1`, `int(7 / 2) == 3`,
		`args.whole % 3 == 2`, `-7 % 2 == -1`, `args.amount % 1 != 0`, `args.whole == 20`, `args.whole == 20.0`, `int(1.5 * 2.0) == 3`, `string(7 / 2) == "3.5"`, `double(1.5 + 1.5) > 2`, `args.whole in [20]`, `args.list == [1.0, 2.5]`,
		`args.big > 9007199254740992`, `args.big > 9007199254740992.0`, `args.big != 9007199254740992.0`, `args.big + 0.5 > args.big`,
		`args.big * args.big + 1 > args.big * args.big`, `facts.long > facts.paid`, `-facts.long < -0.3`, `!(facts.long in [0.3])`, `double(args.whole) <= 20.0`,
		`args.list.map(x, x * 2) == [2, 5]`, `args.list.exists_one(x, x > 2)`, `args.list + [3] != args.list`, `args.list[2 - 1] == 2.5`,
		`tool + "/" + agent == "refund/support"`, `"a" < "b"`, `args.to.lowerAscii().endsWith("@example.com")`, `args.to != 5`, `args.none == null`, `!args.flag`,
		`args.?missing.orValue(1) == 1`, `!has(args.missing)`, `requester.id == "ann@example.com"`, `!("staff" in requester.roles)`,
		`timestamp(facts.at) - duration("24h") == timestamp("2026-01-01T00:00:00Z")`,
	} {
		t.Run(condition, func(t *testing.T) {
			set := compile(t, `name: opposite, tools: [refund], then: block, when: '!(`+condition+`)'`, `name: r, tools: [refund], then: allow, when: '`+condition+`'`)
			result := set.Evaluate(in, nil)
			assert.Equal(t, approval.VerdictAllow, result.Verdict, result.Reason)
		})
	}
}

func TestAFailingRuleSaysWhyWithoutRevealingFacts(t *testing.T) {
	in := call("refund", `{"text":"5000","many":[`+strings.Repeat("1,", 999)+`1]}`, `{"secret":"(hunter2","vast":1e999999999}`)
	for condition, cause := range map[string]string{
		`args.amount > 1`:                                "no such key: amount",
		`args.amount != 1`:                               "no such key: amount",
		`args.text > 1`:                                  "a value has the wrong type",
		`args.text * 2 > 1`:                              "a value has the wrong type",
		`args.text`:                                      "its condition is neither true nor false",
		`1 / (size(args) - 2) > 1`:                       "division by zero",
		`facts.vast > 1`:                                 "a number is out of range",
		`args[facts.secret] == 1`:                        "no such key",
		`args.text.matches(facts.secret)`:                "a value is not of the form that it expects",
		`timestamp(facts.secret) > timestamp(0)`:         "a value is not of the form that it expects",
		`args["${KEY}"] == 1`:                            "no such key",
		`args.many.all(a, args.many.all(b, a + b == 2))`: "it takes too much work",
	} {
		result := compile(t, `name: r, tools: [refund], then: allow, when: '`+condition+`'`).Evaluate(in, nil)
		assert.Equal(t, rules.Result{Requirement: needs("review", 1), Rule: "r", Failed: true, Reason: `The rule "r" could not be evaluated: ` + cause + "."}, result, condition)
	}
}

func TestUnreadableArgumentsFailTheRule(t *testing.T) {
	set := compile(t, `name: r, tools: [refund], when: '!has(args.amount)', then: allow`)
	for _, args := range []string{`{"amount":`, `[]`} {
		assert.Equal(t, approval.VerdictReview, set.Evaluate(call("refund", args, ""), nil).Verdict, args)
	}
}

func TestBreakingARuleNeverHelps(t *testing.T) {
	const (
		broken      = `name: broken, tools: [refund], when: args.missing, then: allow`
		brokenBlock = `name: broken-block, tools: [refund], when: args.missing, then: block`
		allow       = `name: allow, tools: [refund], then: allow`
		block       = `name: block, tools: [refund], then: block`
		noBlock     = `name: no-block, tools: [refund], when: args.amount > 5, then: block`
	)
	for _, c := range []struct {
		want  string
		rules []string
	}{
		{"block broken-block", []string{brokenBlock, allow}},
		{"review broken", []string{broken, allow}},
		{"review broken", []string{broken, noBlock}},
		{"block block", []string{broken, noBlock, block}},
		{"block broken-block", []string{broken, brokenBlock, allow}},
		{"review broken", []string{broken, allow, block}},
		{"allow allow", []string{allow, brokenBlock}},
	} {
		result := compile(t, c.rules...).Evaluate(refund("1"), nil)
		assert.Equal(t, c.want, fmt.Sprint(result.Verdict, " ", result.Rule), c.rules)
	}
}

func TestAFailingRuleGetsTheStrictestReview(t *testing.T) {
	result := compile(t,
		`name: other-tool, tools: [email], then: review, approvals: 5`,
		`name: other-agent, tools: [refund], agents: [billing], then: review, approvals: 4`,
		`name: first, tools: [refund], when: args.amount > 100, then: review, approvals: 3, reviewers: [director]`,
		`name: broken, tools: [refund], when: args.missing, then: confirm`,
		`name: second, tools: [refund], then: review, approvals: 3, reviewers: [legal]`,
	).Evaluate(refund("1"), nil)
	assert.Equal(t, approval.VerdictReview, result.Verdict)
	assert.Equal(t, "broken", result.Rule)
	assert.Equal(t, 3, result.Approvals)
	assert.Equal(t, [][]string{{"director"}, {"legal"}}, result.Reviewers)
}

// Each rule's condition is one argument, so leaving the argument out breaks it.
func TestAFailedConditionIsNeverEasierThanEitherAnswer(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		lines := make([]string, rapid.IntRange(1, 4).Draw(rt, "rules"))
		for i := range lines {
			then := rapid.SampledFrom([]string{
				"allow", "confirm", "block", "review", "review, approvals: 2", "review, reviewers: [legal]", "review, reviewers: [director], ttl: 1h",
				"review, reviewers: [director, legal], approvals: 3",
			}).Draw(rt, "then")
			lines[i] = fmt.Sprintf("name: r%d, tools: [refund], when: args.c%d, then: %s", i, i, then)
		}
		set := compile(t, lines...)
		evaluate := func(conditions []string) rules.Result {
			members := []string{`"order":"A1"`}
			for i, value := range conditions {
				if value != "missing" {
					members = append(members, fmt.Sprintf(`"c%d":%s`, i, value))
				}
			}
			return set.Evaluate(call("refund", "{"+strings.Join(members, ",")+"}", ""), nil)
		}
		conditions := rapid.SliceOfN(rapid.SampledFrom([]string{"true", "false", "missing"}), len(lines), len(lines)).Draw(rt, "conditions")
		failed := evaluate(conditions)
		for i := range conditions {
			if conditions[i] == "missing" {
				conditions[i] = rapid.SampledFrom([]string{"true", "false"}).Draw(rt, "answer")
			}
		}
		if answered := evaluate(conditions); failed.Verdict != approval.VerdictBlock {
			require.False(rt, answered.StricterThan(failed.Requirement), "answered: %+v\nfailed: %+v", answered, failed)
			require.True(rt, answered.TTL == 0 || failed.TTL == answered.TTL, "nor does it get more time")
		}
	})
}

func TestTotalsIncludeThisCallExactly(t *testing.T) {
	set := compile(t,
		`name: weekly, tools: [refund], total: {per: requester.id, within: 7d}, when: count > 5, then: block`,
		`name: split, tools: [refund], total: {per: args.order, within: 24h}, when: total > 0.3, then: review`,
		`name: rest, tools: [refund], then: allow`)

	under := after(set, refund("0.2"), "0.1", 4)
	assert.Equal(t, "rest", under.Rule)
	assert.Equal(t, "ann@example.com", under.Total.Value)

	over := after(set, refund("0.2"), "0.10000000000000000001", 1)
	assert.Equal(t, "split", over.Rule)
	assert.Equal(t, "args.order A1 24h0m0s", fmt.Sprint(over.Total.Per, " ", over.Total.Value, " ", over.Total.Within))
	assert.Equal(t, "0.30000000000000000001", over.Total.Amount.String())
	assert.Equal(t, 2, over.Total.Count)

	assert.Equal(t, "weekly", after(set, refund("0"), "0", 5).Rule)
}

func TestAMissingOrNegativeAmountFailsATotal(t *testing.T) {
	set := compile(t, `name: few, tools: ["*"], total: {per: requester.id, within: 1h}, when: count < 3, then: allow`)
	for _, in := range []approval.Call{refund("-50"), call("refund", "{}", "")} {
		result := after(set, in, "70", 1)
		assert.Equal(t, approval.VerdictReview, result.Verdict)
		assert.Contains(t, result.Reason, "the amount is missing or negative")
		assert.Equal(t, "70", result.Total.Amount.String())
	}

	email := call("email", "{}", "")
	assert.Equal(t, approval.VerdictAllow, after(set, email, "0", 1).Verdict, "a tool without an amount can be counted")
	summed := compile(t, `name: small, tools: [email], total: {per: tool, within: 1h}, when: total < 3, then: allow`)
	assert.Equal(t, approval.VerdictReview, summed.Evaluate(email, nil).Verdict, "but not summed")
}

func TestCallsShareATotalExactlyWhenTheirValuesAreEqual(t *testing.T) {
	set := compile(t, `name: r, tools: ["*"], total: {per: args.key, within: 1h}, when: count > 1, then: block`)
	key := func(tool, value string) string { return set.Totals(call(tool, `{"key":`+value+`}`, ""))[0].Key }
	seen := map[string]bool{key("email", "7"): true}
	for _, same := range [][]string{
		{`7`, `7.0`, `70e-1`}, {`"7"`, `"\u0037"`}, {`9007199254740993`}, {`9007199254740992`}, {`0.5`, `0.50`}, {`null`}, {`"null"`}, {`true`},
		{`["a","b"]`}, {`["a,b"]`}, {`{"a":1,"b":[2]}`, `{"b":[2.0],"a":1}`}, {`"` + strings.Repeat("x", 300) + `1"`}, {`"` + strings.Repeat("x", 300) + `2"`},
	} {
		first := key("refund", same[0])
		assert.False(t, seen[first], same)
		seen[first] = true
		for _, value := range same {
			assert.Equal(t, first, key("refund", value), value)
		}
	}
}

func TestTotalsAreDistinctAndSpanAgents(t *testing.T) {
	set := compile(t,
		`name: a, tools: [refund], agents: [billing], total: {per: args.order, within: 1h}, when: total > 1, then: review`,
		`name: b, tools: [refund], agents: [billing], total: {per: args.order, within: 1h}, when: total > 2, then: review`,
		`name: c, tools: [refund], agents: [billing], total: {per: args.order, within: 2h}, when: total > 3, then: review`,
		`name: d, tools: [email], total: {per: tool, within: 1h}, when: count > 3, then: review`,
		`name: e, tools: [refund], total: {per: args.missing, within: 1h}, when: total < 4, then: allow`)
	totals := set.Totals(refund("1"))
	require.Len(t, totals, 2)
	assert.Equal(t, totals[0].Key, totals[1].Key)
	assert.Len(t, set.TotalsKept("refund"), 3)
	assert.Equal(t, []config.Total{{Per: "tool", Within: time.Hour}}, set.TotalsKept("email"))
	assert.Contains(t, set.Evaluate(refund("1"), nil).Reason, "no such key: missing")
}

func TestWrongExpressionsAreAllReportedWithTheirLines(t *testing.T) {
	cases := [][2]string{
		{`when: sum > 5`, "undeclared reference to 'sum' (at character 1); a rule sees args.NAME"},
		{`when: args.amount = 5`, "CEL has =="},
		{`when: size(args)`, "must be true or false"},
		{`when: tool > 5`, "no matching overload"},
		{`when: total > 5`, "need the rule to say what to add up"},
		{`when: requester.email == "x"`, "there is no requester.email"},
		{`when: args.to.matches("(")`, "invalid matches argument"},
		{`total: {per: count, within: 1h}`, "cannot use total or count"},
		{`when: "args.key == ${KEY}"`, `"args.key == ${KEY}" is not valid CEL`},
	}
	var lines []string
	for i, c := range cases {
		lines = append(lines, fmt.Sprintf("name: r%d, tools: [refund], then: block, %s", i, c[0]))
	}
	_, err := rules.New(withRules(t, lines...))
	var problems config.Problems
	require.ErrorAs(t, err, &problems)
	require.Len(t, problems, len(cases))
	for i, c := range cases {
		assert.Equal(t, 11+i, problems[i].Line)
		assert.Contains(t, problems[i].Message, c[1])
	}
	assert.NotContains(t, err.Error(), "whsec_")
}

func BenchmarkEvaluate(b *testing.B) {
	set := compile(b,
		`name: large, tools: [refund], when: args.amount > 2000, then: review`,
		`name: split, tools: [refund], total: {per: args.order, within: 24h}, when: total > 2000, then: review`,
		`name: rest, tools: [refund], then: allow`)
	in := refund("150.25")
	for b.Loop() {
		set.Evaluate(in, nil)
	}
}
