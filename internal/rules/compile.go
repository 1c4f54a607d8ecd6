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
	return expr.NewEnv("a rule sees args.NAME, facts.NAME, amount, currency, tool, agent, requester.id, requester.roles, total and count",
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
	if r.Total == nil {
		if r.when.Uses("total") || r.when.Uses("count") {
			c.fail(path+".when", "total and count need the rule to say what to add up, such as total: {per: args.order, within: 24h}")
		}
		return r
	}
	if r.Total.Per != "" {
		if r.per, err = c.env.Compile(r.Total.Per, c.cfg.Written(r.Total.Per)); err != nil {
			c.fail(path+".total.per", "%v", err)
		}
	}
	if r.per.Uses("total") || r.per.Uses("count") {
		c.fail(path+".total.per", "cannot use total or count, which depend on it")
	}
	return r
}
