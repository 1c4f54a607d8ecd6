package authz

import (
	"fmt"
	"maps"
	"slices"

	"github.com/casbin/casbin/v2"
	"github.com/casbin/casbin/v2/model"
	rolemanager "github.com/casbin/casbin/v2/rbac/default-role-manager"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// Subjects are always roles, never users, so nobody gains rights by their name.
const modelText = `
[request_definition]
r = role, action, tool, agent, amount

[policy_definition]
p = role, action, tool, agent, limit

[role_definition]
g = _, _

[policy_effect]
e = some(where (p.eft == allow))

[matchers]
m = r.action == p.action && g(r.role, p.role) && fits(r.tool, p.tool) && fits(r.agent, p.agent) && within(r.amount, p.limit)
`

// The actions.
const (
	use          = "use"
	approve      = "approve"
	oversee      = "oversee" // comes with any grant on a tool
	actForOthers = "act_for_others"
	audit        = "audit"
	admin        = "admin"
)

const (
	anything = "*"
	noLimit  = ""
)

type request struct {
	action, tool, agent string
	amount              approval.Amount
}

func newEnforcer(roles map[string]config.Role) (*casbin.SyncedEnforcer, error) {
	m, err := model.NewModelFromString(modelText)
	if err != nil {
		return nil, err
	}
	e, err := casbin.NewSyncedEnforcer(m)
	if err != nil {
		return nil, err
	}
	// Casbin's own manager stops following inheritance after ten steps.
	e.SetRoleManager(rolemanager.NewRoleManagerImpl(len(roles) + 1))
	e.AddFunction("fits", predicate(fits))
	e.AddFunction("within", predicate(within))
	for _, name := range slices.Sorted(maps.Keys(roles)) {
		for _, line := range policyLines(name, roles[name]) {
			if _, err := e.AddPolicy(line); err != nil {
				return nil, err
			}
		}
		for _, parent := range roles[name].Inherits {
			if _, err := e.AddGroupingPolicy(name, parent); err != nil {
				return nil, err
			}
		}
	}
	return e, e.BuildRoleLinks()
}

func policyLines(name string, role config.Role) [][]string {
	var lines [][]string
	for _, agent := range role.Use {
		lines = append(lines, []string{name, use, anything, agent, noLimit})
	}
	for _, grant := range role.Approve {
		agents := grant.Agents
		if len(agents) == 0 {
			agents = []string{anything}
		}
		for _, tool := range grant.Tools {
			lines = append(lines, []string{name, oversee, tool, anything, noLimit})
			for _, agent := range agents {
				lines = append(lines, []string{name, approve, tool, agent, string(grant.UpTo)})
			}
		}
	}
	for action, given := range map[string]bool{actForOthers: role.ActForOthers, audit: role.Audit, admin: role.Admin} {
		if given {
			lines = append(lines, []string{name, action, anything, anything, noLimit})
		}
	}
	return lines
}

func grantOf(line []string) (approval.Grant, bool) {
	return approval.Grant{Tool: approval.Glob(line[2]), Agent: approval.Glob(line[3]), UpTo: approval.Amount(line[4])}, line[1] == approve
}

func fits(name, glob string) bool { return approval.Glob(glob).Match(name) }

// within compares exact decimals; Casbin's own <= would compare the strings.
func within(amount, limit string) bool {
	if limit == noLimit {
		return true
	}
	value, countable := approval.Amount(amount).Countable()
	most, valid := approval.Amount(limit).Decimal()
	return countable && valid && value.LessThanOrEqual(most)
}

func predicate(test func(a, b string) bool) func(...any) (any, error) {
	return func(args ...any) (any, error) {
		a, okA := args[0].(string)
		b, okB := args[1].(string)
		if !okA || !okB {
			return false, fmt.Errorf("want two strings, got %T and %T", args[0], args[1])
		}
		return test(a, b), nil
	}
}
