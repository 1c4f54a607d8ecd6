package expr

import (
	"fmt"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"countersign/internal/approval"
)

const profileField = types.String("profile")

// requester gives its profile only to an expression that names it. As a whole it is an id and
// roles, so {{ requester }} sends no profile, and a new profile starts no new total per requester.
type requester struct {
	traits.Mapper
	profile traits.Mapper
}

func requesterOf(c approval.Call) requester {
	return requester{
		types.NewStringInterfaceMap(types.DefaultTypeAdapter, map[string]any{"id": c.Requester, "roles": c.RequesterRoles}),
		types.NewStringStringMap(types.DefaultTypeAdapter, c.Profile),
	}
}

// Find is how CEL selects a field, and tests for one.
func (r requester) Find(key ref.Val) (ref.Val, bool) {
	if key == profileField {
		return r.profile, true
	}
	return r.Mapper.Find(key)
}

// ReadsProfile reports whether the expression names requester.profile.
func (e *Expression) ReadsProfile() bool {
	return slices.Contains(e.Members("requester"), string(profileField))
}

// checkProfileIsText refuses requester.profile.banned == true, which would never hold and never fail.
func (e *Expression) checkProfileIsText() (err error) {
	comparisons := []string{operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals}
	e.visit(func(node ast.Expr) {
		if node.Kind() != ast.CallKind || !slices.Contains(comparisons, node.AsCall().FunctionName()) {
			return
		}
		sides := node.AsCall().Args()
		for i, side := range sides {
			path, other := named(side), sides[1-i]
			isValue := len(path) == 3 && path.Within(approval.Path{"requester", string(profileField)})
			if isValue && other.Kind() == ast.LiteralKind && other.AsLiteral().Type() != types.StringType {
				err = fmt.Errorf("requester.profile.%s is text; compare it with text in quotes, convert it with int() or double(), or test for it with has()", path[2])
			}
		}
	})
	return err
}
