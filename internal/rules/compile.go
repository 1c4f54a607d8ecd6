package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"

	"countersign/internal/config"
)

// costLimit stops a runaway expression within milliseconds.
const costLimit = 100_000

type compiler struct {
	cfg      *config.Config
	env      *cel.Env
	problems config.Problems
}

func newCompiler(cfg *config.Config) (*compiler, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	env, err := cel.NewCustomEnv(append(standardLibrary(),
		cel.Variable("args", object),
		cel.Variable("facts", object),
		cel.Variable("requester", object),
		cel.Variable("tool", cel.StringType),
		cel.Variable("agent", cel.StringType),
		cel.Variable("total", cel.DynType),
		cel.Variable("count", cel.IntType),
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(),
		cel.EnableMacroCallTracking(), // lets Warnings compare conditions that have macros
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(),
	)...)
	return &compiler{cfg: cfg, env: env}, err
}

func (c *compiler) fail(path, format string, args ...any) {
	c.problems = append(c.problems, c.cfg.Problem(path, format, args...))
}

func (c *compiler) rule(i int, source config.Rule) rule {
	path := fmt.Sprintf("rules.%d", i)
	r := rule{Rule: source, when: c.expression(path+".when", source.When)}
	if r.when != nil && !r.when.ast.OutputType().IsAssignableType(cel.BoolType) {
		c.fail(path+".when", "must be true or false, such as args.amount > 2000, but gives %s", r.when.ast.OutputType())
	}
	if r.Total == nil {
		if r.when.uses("total") || r.when.uses("count") {
			c.fail(path+".when", "total and count need the rule to say what to add up, such as total: {per: args.order, within: 24h}")
		}
		return r
	}
	r.per = c.expression(path+".total.per", r.Total.Per)
	if r.per.uses("total") || r.per.uses("count") {
		c.fail(path+".total.per", "cannot use total or count, which depend on it")
	}
	return r
}

// expression returns nil for no text, and for text that has a problem.
func (c *compiler) expression(path, text string) *expression {
	if text == "" {
		return nil
	}
	written := c.cfg.Written(text)
	e, err := c.compile(text, written)
	switch {
	case err != nil && written != text:
		// CEL's message would quote the variable's value.
		c.fail(path, "%q is not valid CEL once its variables are filled in; text needs quotes around it", written)
	case err != nil:
		c.fail(path, "%v", err)
	}
	return e
}

func (c *compiler) compile(text, written string) (*expression, error) {
	ast, issues := c.env.Compile(text)
	if issues.Err() != nil {
		return nil, describe(issues.Errors()[0])
	}
	program, err := c.env.Program(ast, cel.CostLimit(costLimit), cel.CustomDecoratorV2(exactOperators))
	if err != nil {
		return nil, err
	}
	e := &expression{written: written, ast: ast, program: program}
	e.survey()
	known := []string{"id", "roles"}
	for _, field := range e.fields["requester"] {
		if !slices.Contains(known, field) {
			return nil, fmt.Errorf("there is no requester.%s; use requester.id (a user's email) or requester.roles", field)
		}
	}
	return e, nil
}

func describe(issue *cel.Error) error {
	message, _, _ := strings.Cut(issue.Message, " (in container")
	message, _, _ = strings.Cut(message, " (did you mean") // it would offer count for amount
	if issue.Location.Column() >= 0 {
		message += fmt.Sprintf(" (at character %d)", issue.Location.Column()+1)
	}
	switch {
	case strings.HasPrefix(message, "undeclared reference"):
		message += "; a rule sees args.NAME, facts.NAME, tool, agent, requester.id, requester.roles, total and count, and text needs quotes"
	case strings.HasPrefix(message, "Syntax error"):
		message, _, _ = strings.Cut(message, " expecting ")
		message += "; CEL has ==, !=, &&, || and !, and numbers without separators"
	}
	return errors.New(message)
}
