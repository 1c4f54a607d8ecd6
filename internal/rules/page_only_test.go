package rules_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPageOnlyHoldsWhereAFailureCouldHaveLedToIt(t *testing.T) {
	const (
		large  = `name: large, tools: [refund], when: amount > 100, then: review, page_only: true`
		small  = `name: small, tools: [refund], when: amount < 10, then: review`
		broken = `name: broken, tools: [refund], when: facts.missing, then: review`
	)
	for name, c := range map[string]struct {
		rules  []string
		amount string
		want   bool
	}{
		"it matches":                      {[]string{large}, "500", true},
		"no rule matches":                 {[]string{large}, "50", false},
		"another rule holds it":           {[]string{small, large}, "5", false},
		"it fails":                        {[]string{broken + ", page_only: true", small}, "5", true},
		"one above it fails":              {[]string{broken, large}, "500", true},
		"one fails, but it cannot match":  {[]string{broken, large}, "50", false},
		"one would fail, but is not read": {[]string{small, broken + ", page_only: true"}, "5", false},
	} {
		set := compile(t, c.rules...)
		assert.Equal(t, c.want, set.Evaluate(refund(c.amount), nil).PageOnly, name)
		assert.Equal(t, c.want, set.PageOnly(refund(c.amount)), name)
	}
}

func TestPageOnlyGoesByTheRuleThatHeldACallAndByTodays(t *testing.T) {
	set := compile(t,
		`name: sum, tools: [refund], total: {per: args.order, within: 1d}, when: total > 100, then: review, page_only: true`,
		`name: new, tools: [refund], when: amount == 7, then: review, page_only: true`,
		`name: rest, tools: [refund], then: review`)
	heldBy := func(rule, amount string) bool {
		c := refund(amount)
		c.Rule = rule
		return set.PageOnly(c)
	}
	assert.True(t, heldBy("sum", "5"))
	assert.True(t, heldBy("rest", "7"))
	assert.False(t, heldBy("rest", "5"))
}

func TestPageOnlyErrsOnTheSafeSideWithoutTotals(t *testing.T) {
	const sum = `name: sum, tools: [refund], total: {per: args.order, within: 1d}, when: total > 100, then: review, page_only: true`
	assert.True(t, compile(t, `name: broken, tools: [refund], when: facts.missing, then: review`, sum).PageOnly(refund("5")))
	c := refund("5")
	c.Rule = "its old name"
	assert.True(t, compile(t, sum).PageOnly(c))
	assert.False(t, compile(t, `name: other, tools: [refund], then: review`).PageOnly(c))
}
