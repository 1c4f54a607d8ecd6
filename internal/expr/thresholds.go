package expr

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/shopspring/decimal"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// Currencies returns those that a condition names, in order.
func (e *Expression) Currencies() (codes []string) {
	for _, text := range e.keys {
		if code, known := config.Currency(text); known && code == text {
			codes = append(codes, code)
		}
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

// Thresholds returns the numbers that a condition compares with the total, or with the amount at a path of the
// arguments. Arithmetic on numbers is worked out, also where it is done to the amount.
// The currency is empty for any that the condition does not name.
func (e *Expression) Thresholds(amount approval.Path, currency string) []decimal.Decimal {
	return reading{amount, currency}.thresholds(e.ast.NativeRep().Expr())
}

// thresholdPlaces rounds a threshold such as 100 / 3.
const thresholdPlaces = 12

// reading is a rule's condition as it stands for the calls of one tool and currency.
type reading struct {
	amount   approval.Path
	currency string
}

func (r reading) thresholds(e ast.Expr) (found []decimal.Decimal) {
	if _, decided := r.holds(e); decided {
		return nil
	}
	op, args := operation(r.branch(e))
	switch op {
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		for i, side := range args {
			if amount, ok := rational(r.solve(side, r.number(args[1-i]))); ok {
				found = append(found, decimal.NewFromBigRat(amount, thresholdPlaces))
			}
		}
	}
	for _, arg := range args {
		found = append(found, r.thresholds(arg)...)
	}
	return found
}

// holds evaluates a condition, if the currency alone decides it.
func (r reading) holds(e ast.Expr) (value, decided bool) {
	switch op, args := operation(e); op {
	case operators.LogicalNot:
		value, decided = r.holds(args[0])
		return !value, decided
	case operators.LogicalAnd, operators.LogicalOr:
		decisive := op == operators.LogicalOr
		a, decidedA := r.holds(args[0])
		b, decidedB := r.holds(args[1])
		if decidedA && a == decisive || decidedB && b == decisive {
			return decisive, true
		}
		return !decisive, decidedA && decidedB
	case operators.Equals, operators.NotEquals:
		isLiteral := func(e ast.Expr) bool { return e.Kind() == ast.LiteralKind }
		return slices.ContainsFunc(args, r.names) == (op == operators.Equals), slices.ContainsFunc(args, isCurrency) && slices.ContainsFunc(args, isLiteral)
	case operators.In:
		return slices.ContainsFunc(args[1].AsList().Elements(), r.names), isCurrency(args[0]) && args[1].Kind() == ast.ListKind
	}
	return false, false
}

// branch follows a ? b : c, and {"EUR": b}[currency], as far as the currency decides them.
func (r reading) branch(e ast.Expr) ast.Expr {
	switch op, args := operation(e); {
	case op == operators.Conditional:
		if value, decided := r.holds(args[0]); decided && value {
			return r.branch(args[1])
		} else if decided {
			return r.branch(args[2])
		}
	case (op == operators.Index || op == operators.OptIndex) && isCurrency(args[1]):
		for _, entry := range args[0].AsMap().Entries() {
			if r.names(entry.AsMapEntry().Key()) {
				return entry.AsMapEntry().Value()
			}
		}
	case op == "orValue":
		if chosen := r.branch(e.AsCall().Target()); isNumber(r.number(chosen)) {
			return chosen
		} else if _, of := operation(chosen); slices.ContainsFunc(of, isCurrency) {
			return args[0]
		}
	}
	return e
}

// number works out arithmetic on literals. For anything else it returns no number.
func (r reading) number(e ast.Expr) ref.Val {
	e = r.branch(e)
	switch op, args := operation(e); op {
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide:
		return calculate(op, r.number(args[0]), r.number(args[1]))
	case "double":
		return r.number(args[0])
	case "int":
		if n, ok := rational(r.number(args[0])); ok && n.IsInt() {
			return number(n)
		}
	}
	if isNumber(e.AsLiteral()) {
		return e.AsLiteral()
	}
	return types.NullValue
}

// solve returns the amount at which an expression has a value. If that takes more than
// undoing arithmetic with literals, it returns no number.
func (r reading) solve(e ast.Expr, value ref.Val) ref.Val {
	inverse := map[string]string{
		operators.Add: operators.Subtract, operators.Subtract: operators.Add,
		operators.Multiply: operators.Divide, operators.Divide: operators.Multiply,
	}
	switch op, args := operation(e); op {
	case "double", "int":
		return r.solve(args[0], value)
	case operators.Add, operators.Multiply:
		if first := r.number(args[0]); isNumber(first) {
			return r.solve(args[1], calculate(inverse[op], value, first))
		}
		fallthrough
	case operators.Subtract, operators.Divide:
		return r.solve(args[0], calculate(inverse[op], value, r.number(args[1])))
	}
	if e.AsIdent() == "amount" || e.AsIdent() == "total" || slices.Equal(named(e), append(approval.Path{"args"}, r.amount...)) {
		return value
	}
	return types.NullValue
}

func isNumber(v ref.Val) bool {
	_, ok := rational(v)
	return ok
}

func (r reading) names(e ast.Expr) bool { return r.currency != "" && textOf(e) == r.currency }

func isCurrency(e ast.Expr) bool { return e.AsIdent() == "currency" }

// operation returns nothing for what is neither an operator nor a function.
func operation(e ast.Expr) (name string, args []ast.Expr) {
	return e.AsCall().FunctionName(), e.AsCall().Args()
}

func textOf(e ast.Expr) string {
	text, _ := e.AsLiteral().(types.String)
	return string(text)
}
