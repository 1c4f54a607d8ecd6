package rules_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/config"
	"countersign/internal/rules"
)

func yamlBlocks(t *testing.T, page string) []string {
	t.Helper()
	return blocksBetween(t, page, "```yaml", "```")
}

func blocksBetween(t *testing.T, page, start, end string) []string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	require.NoError(t, err)
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)"+start+"(.*?)"+end).FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	require.NotEmpty(t, blocks)
	return blocks
}

// checked compiles a file that must pass without a warning.
func checked(t *testing.T, text string) *rules.Set {
	t.Helper()
	cfg := parse(t, text)
	set, err := rules.New(cfg)
	require.NoError(t, err)
	assert.Empty(t, rules.Warnings(cfg, nil))
	assert.Empty(t, authz.Warnings(cfg, nil))
	return set
}

func TestTheExampleOfTeamsPassesCheck(t *testing.T) {
	checked(t, yamlBlocks(t, "teams.md")[0])
}

func TestTheGuidesFileDoesWhatItSays(t *testing.T) {
	set := checked(t, strings.Join(blocksBetween(t, "guide.md", "<<'EOF'\n", "EOF\n"), ""))
	ruleFor := func(amount, owner string) string {
		in := call("issue_refund", `{"order":"1","amount":`+amount+`}`, `{"owner":"`+owner+`@example.com"}`)
		return after(set, in, "0", 0).Rule
	}
	assert.Equal(t, "large", ruleFor("5000", "ann"))
	assert.Equal(t, "small", ruleFor("50", "ann"))
	assert.Equal(t, "not-theirs", ruleFor("50", "bo"))
}

func TestTheStarterHoldsLargeAndSplitRefunds(t *testing.T) {
	set := checked(t, string(config.Starter()))
	in := call("issue_refund", `{"order":"1","amount":1900}`, "")
	assert.Equal(t, approval.VerdictAllow, set.Evaluate(in, nil).Verdict)
	assert.Equal(t, "split-refund", after(set, in, "1900", 1).Rule)
	assert.Equal(t, "large-refund", set.Evaluate(call("issue_refund", `{"order":"1","amount":5000}`, ""), nil).Rule)
}

func TestTheRecipesDoWhatTheySay(t *testing.T) {
	blocks := yamlBlocks(t, "rules.md")
	cases, blocks := blocks[0], blocks[1:]
	_, err := parse(t, blocks[0]).ParseCases([]byte(cases))
	require.NoError(t, err)
	var recipes []*rules.Set
	for _, block := range blocks[1:] {
		recipes = append(recipes, checked(t, blocks[0]+block))
	}
	refund := func(amount, owner string, roles ...string) approval.Call {
		in := call("issue_refund", `{"order":"1","amount":`+amount+`}`, `{"owner":"`+owner+`@example.com","paid":120.50,"refunded":20}`)
		in.RequesterRoles = roles
		return in
	}
	email := func(to string) approval.Call { return call("send_email", `{"to":["`+to+`"]}`, "") }
	for i, c := range []struct {
		recipe int
		in     approval.Call
		others string
		count  int
		rule   string
	}{
		{0, refund("1900", "ann"), "100", 1, "small"},
		{0, refund("1900", "ann"), "1900", 1, ""},
		{1, refund("1", "bo"), "0", 0, "someone-elses"},
		{1, refund("100.51", "Ann"), "0", 0, "more-than-paid"},
		{1, refund("100.5", "Ann"), "1", 1, "perhaps-more-than-paid"},
		{1, refund("100.5", "Ann"), "0", 0, "rest"},
		{2, refund("10001", "ann"), "0", 0, "largest"},
		{2, refund("10000", "ann"), "0", 0, "large"},
		{3, refund("500", "ann", "staff"), "0", 0, "staff"},
		{3, refund("500", "ann"), "0", 0, ""},
		{4, email("Bo@example.com"), "0", 9, "internal"},
		{4, email("bo@example.com"), "0", 10, "flood"},
		{4, email("x@other.test, bo@example.com"), "0", 0, ""},
	} {
		result := after(recipes[c.recipe], c.in, c.others, c.count)
		assert.Equal(t, c.rule, result.Rule, "case %d", i)
		assert.NotContains(t, result.Reason, "could not be evaluated", "case %d", i)
	}
}
