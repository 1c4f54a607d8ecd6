package rules

import (
	"fmt"

	"countersign/internal/config"
	"countersign/internal/expr"
)

type compiler struct {
	cfg      *config.Config
	env      *expr.Env
	problems config.Problems
}

// NewEnv returns the variables that a rule sees.
func NewEnv() (*expr.Env, error) {
	return expr.NewEnv("a rule sees args.NAME, facts.NAME, amount, currency, tool, agent, requester.id, requester.roles, requester.profile.NAME, total and count",
		"args", "facts", "amount", "currency", "tool", "agent", "requester", "total", "count")
}

func newCompiler(cfg *config.Config) (*compiler, error) {
	env, err := NewEnv()
	return &compiler{cfg: cfg, env: env}, err
}

func (c *compiler) fail(path, format string, args ...any) {
	c.problems = append(c.problems, c.cfg.Problem(path, format, args...))
}

func (c *compiler) rule(i int, source config.Rule) rule {
	path, r := fmt.Sprintf("rules.%d", i), rule{Rule: source}
	var err error
	if r.When != "" {
		if r.when, err = c.env.Condition(r.When, c.cfg.Written(r.When), "args.amount > 2000"); err != nil {
			c.fail(path+".when", "%v", err)
		}
	}
	if r.Standing != nil {
		r.standingPer = c.per(path+".standing.per", r.Standing.Per)
	}
	if r.Total != nil {
		r.per = c.per(path+".total.per", r.Total.Per)
	} else if r.when.Uses("total") || r.when.Uses("count") {
		c.fail(path+".when", "total and count need the rule to say what to add up, such as total: {per: args.order, within: 24h}")
	}
	return r
}

// per compiles an expression that groups calls.
func (c *compiler) per(path, text string) *expr.Expression {
	if text == "" {
		return nil
	}
	per, err := c.env.Compile(text, c.cfg.Written(text))
	if err != nil {
		c.fail(path, "%v", err)
	}
	if per.Uses("total") || per.Uses("count") {
		c.fail(path, "cannot use total or count, which depend on how calls are grouped")
	}
	return per
}
