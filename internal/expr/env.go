// Package expr is the CEL of rules, templates and outcome conditions. Its
// numbers are exact, and its errors never quote a value.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
)

// costLimit stops a runaway expression within milliseconds.
const costLimit = 100_000

// Env is the variables that one kind of expression sees.
type Env struct {
	cel       *cel.Env
	variables []string
	sees      string
}

// NewEnv declares the variables. sees names them for someone who used another.
func NewEnv(sees string, variables ...string) (*Env, error) {
	options := append(standardLibrary(),
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(),
		cel.EnableMacroCallTracking(), // lets Implies compare conditions that have macros
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(),
	)
	for _, name := range variables {
		options = append(options, cel.Variable(name, typeOf(name)))
	}
	env, err := cel.NewCustomEnv(options...)
	return &Env{env, variables, sees}, err
}

func typeOf(variable string) *cel.Type {
	switch variable {
	case "tool", "agent", "currency":
		return cel.StringType
	case "amount", "total":
		return cel.DynType
	case "count":
		return cel.IntType
	}
	return cel.MapType(cel.StringType, cel.DynType)
}

// fieldsOf returns nil for a variable whose fields are not ours to name.
func fieldsOf(variable string) []string {
	return map[string][]string{"requester": {"id", "roles", "profile"}, "call": {"id"}, "response": {"status", "body"}}[variable]
}

// Compile's errors are worded for the operator. written is the text as the file
// has it, with ${NAME} in place of what may be a secret.
func (env *Env) Compile(text, written string) (*Expression, error) {
	e, err := env.compile(text, written)
	if err != nil && written != text { // CEL's message would quote the variable's value
		return nil, fmt.Errorf("%q is not valid CEL once its variables are filled in; text needs quotes around it", written)
	}
	return e, err
}

// Condition is Compile for an expression that must be true or false, like the example.
func (env *Env) Condition(text, written, example string) (*Expression, error) {
	e, err := env.Compile(text, written)
	if err == nil && !e.ast.OutputType().IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("must be true or false, such as %s, but gives %s", example, e.ast.OutputType())
	}
	return e, err
}

func (env *Env) compile(text, written string) (*Expression, error) {
	ast, issues := env.cel.Compile(text)
	if issues.Err() != nil {
		return nil, env.describe(issues.Errors()[0])
	}
	program, err := env.cel.Program(ast, cel.CostLimit(costLimit), cel.CustomDecoratorV2(exactOperators))
	if err != nil {
		return nil, err
	}
	e := &Expression{Written: written, ast: ast, program: program}
	e.survey()
	for _, variable := range env.variables {
		for _, field := range e.Fields(variable) {
			if known := fieldsOf(variable); known != nil && !slices.Contains(known, field) {
				return nil, fmt.Errorf("there is no %s.%s; use %s.%s", variable, field, variable, strings.Join(known, " or "+variable+"."))
			}
		}
	}
	if err := e.checkProfileIsText(); err != nil {
		return nil, err
	}
	return e, nil
}

func (env *Env) describe(issue *cel.Error) error {
	message, _, _ := strings.Cut(issue.Message, " (in container")
	message, _, _ = strings.Cut(message, " (did you mean") // its guesses mislead, such as count for account
	if issue.Location.Column() >= 0 {
		message += fmt.Sprintf(" (at character %d)", issue.Location.Column()+1)
	}
	switch {
	case strings.HasPrefix(message, "undeclared reference"):
		message += "; " + env.sees + ", and text needs quotes"
	case strings.HasPrefix(message, "Syntax error"):
		message, _, _ = strings.Cut(message, " expecting ")
		message += "; CEL has ==, !=, &&, || and !, and numbers without separators"
	}
	return errors.New(message)
}
