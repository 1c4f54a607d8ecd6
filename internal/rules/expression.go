package rules

import (
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// expression is compiled CEL.
type expression struct {
	written string // without the values of environment variables
	ast     *cel.Ast
	program cel.Program
	fields  map[string][]string // each variable that it reads, with the fields that it selects
	keys    []string            // every field name and text literal in it
}

func (e *expression) survey() {
	e.fields = map[string][]string{}
	ast.PreOrderVisit(e.ast.NativeRep().Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		switch node.Kind() {
		case ast.IdentKind:
			if !e.uses(node.AsIdent()) {
				e.fields[node.AsIdent()] = nil
			}
		case ast.SelectKind:
			field, of := node.AsSelect().FieldName(), node.AsSelect().Operand()
			e.keys = append(e.keys, field)
			if of.Kind() == ast.IdentKind {
				e.fields[of.AsIdent()] = append(e.fields[of.AsIdent()], field)
			}
		case ast.LiteralKind:
			if text, ok := node.AsLiteral().(types.String); ok {
				e.keys = append(e.keys, string(text))
			}
		}
	}))
}

func (e *expression) uses(variable string) bool {
	if e == nil {
		return false
	}
	_, ok := e.fields[variable]
	return ok
}

func (e *expression) eval(vars map[string]any) (ref.Val, error) {
	value, _, err := e.program.Eval(vars)
	if err != nil {
		return nil, errors.New(e.cause(err.Error()))
	}
	return value, nil
}

func (e *expression) holds(vars map[string]any) (bool, error) {
	value, err := e.eval(vars)
	if err != nil {
		return false, err
	}
	result, ok := value.(types.Bool)
	if !ok {
		return false, errors.New("its condition is neither true nor false")
	}
	return bool(result), nil
}

// cause rewords CEL's error, which may quote a fact that the requester must not
// see. It repeats nothing but what the rule itself says.
func (e *expression) cause(message string) string {
	if key, ok := strings.CutPrefix(message, "no such key: "); ok {
		if slices.Contains(e.keys, key) && strings.Contains(e.written, key) {
			return message
		}
		return "no such key"
	}
	switch {
	case strings.HasPrefix(message, "no such overload"):
		return "a value has the wrong type"
	case strings.HasPrefix(message, "operation cancelled"):
		return "it takes too much work"
	case message == divisionByZero, message == outOfRange, message == unreadable:
		return message
	}
	return "a value is not of the form that it expects"
}
