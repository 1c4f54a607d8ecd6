package authz

import (
	"fmt"
	"maps"
	"slices"

	"github.com/casbin/casbin/v2"
	"github.com/casbin/casbin/v2/model"
	"github.com/casbin/casbin/v2/rbac"
	rolemanager "github.com/casbin/casbin/v2/rbac/default-role-manager"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// Each role has an enforcer of its own, with its lines and those that it inherits,
// so a question costs as much as that role's rights and not as the whole file.
// Users are never subjects, so nobody gains rights by their name.
const modelText = `
[request_definition]
r = action, tool, agent, team, amount, currency, currencies

[policy_definition]
p = action, tool, agent, team, limit, currency

[policy_effect]
e = some(where (p.eft == allow))

[matchers]
m = r.action == p.action && fits(r.tool, p.tool) && fits(r.agent, p.agent) && within(r.amount, p.limit) && \
	(p.team == "" || r.team != "" && fits(r.team, p.team)) && \
	(p.limit == "" || p.currency == r.currency && p.currency != "" || p.currency == "" && r.currencies == "one")
`

// The actions.
const (
	use          = "use"
	approve      = "approve"
	oversee      = "oversee" // comes with any grant on a tool
	serve        = "serve"   // a team with a tool; comes with a grant on both
	join         = "join"    // a team; comes with any grant on it
	actForOthers = "act_for_others"
	audit        = "audit"
	admin        = "admin"
)

const (
	anything   = "*"
	noTeams    = "" // unlike *, it also covers a call without a team
	noLimit    = ""
	noCurrency = "" // a limit without one is in the tool's only currency
)

type request struct {
	action, tool, agent string
	team                string
	amount              approval.Amount
	currency            string
	currencyVaries      bool
}

// values returns the request as the model defines it.
func (r request) values() []any {
	currencies := "one"
	if r.currencyVaries {
		currencies = "several"
	}
	return []any{r.action, r.tool, r.agent, r.team, string(r.amount), r.currency, currencies}
}

// role is one role with all that it inherits.
type role struct {
	name     string
	is       map[string]bool // itself, and the roles that it inherits
	enforcer *casbin.SyncedEnforcer
	grants   []approval.Grant
	uses     []approval.Glob // of agents
}

func (r *role) isAny(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return r.is[name] })
}

func newHierarchy(roles map[string]config.Role) (rbac.RoleManager, error) {
	hierarchy := rolemanager.NewRoleManagerImpl(len(roles) + 1) // by default it stops after ten steps
	for name, role := range roles {
		for _, parent := range role.Inherits {
			if err := hierarchy.AddLink(name, parent); err != nil {
				return nil, err
			}
		}
	}
	return hierarchy, nil
}

func newRole(name string, roles map[string]config.Role, hierarchy rbac.RoleManager) (*role, error) {
	inherited, err := hierarchy.GetImplicitRoles(name)
	if err != nil {
		return nil, err
	}
	slices.Sort(inherited)
	r := &role{name: name, is: map[string]bool{}}
	if r.enforcer, err = newEnforcer(); err != nil {
		return nil, err
	}
	for _, from := range append([]string{name}, inherited...) {
		r.is[from] = true
		for _, line := range policyLines(roles[from]) {
			added, err := r.enforcer.AddPolicy(line)
			if err != nil {
				return nil, err
			}
			if added && line[0] == approve {
				r.grants = append(r.grants, grantOf("", line))
			}
			if added && line[0] == use {
				r.uses = append(r.uses, approval.Glob(line[2]))
			}
		}
	}
	return r, nil
}

func newEnforcer() (*casbin.SyncedEnforcer, error) {
	m, err := model.NewModelFromString(modelText)
	if err != nil {
		return nil, err
	}
	e, err := casbin.NewSyncedEnforcer(m)
	if err != nil {
		return nil, err
	}
	e.AddFunction("fits", predicate(fits))
	e.AddFunction("within", predicate(within))
	return e, nil
}

// unlimited is a line of the policy that has no amount.
func unlimited(action, tool, agent, team string) []string {
	return []string{action, tool, agent, team, noLimit, noCurrency}
}

func policyLines(role config.Role) [][]string {
	var lines [][]string
	for _, agent := range role.Use {
		lines = append(lines, unlimited(use, anything, agent, noTeams))
	}
	for _, grant := range role.Approve {
		for _, tool := range grant.Tools {
			lines = append(lines, unlimited(oversee, tool, anything, noTeams))
			for _, team := range orElse(grant.Teams, noTeams) {
				lines = append(lines, unlimited(serve, tool, anything, team), unlimited(join, anything, anything, team))
				for _, agent := range orElse(grant.Agents, anything) {
					lines = append(lines, approveLines(tool, agent, team, grant)...)
				}
			}
		}
	}
	for action, given := range map[string]bool{actForOthers: role.ActForOthers, audit: role.Audit, admin: role.Admin} {
		if given {
			lines = append(lines, unlimited(action, anything, anything, noTeams))
		}
	}
	return lines
}

func orElse(globs []string, fallback string) []string {
	if len(globs) == 0 {
		return []string{fallback}
	}
	return globs
}

func approveLines(tool, agent, team string, grant config.Grant) [][]string {
	if grant.UpToIn == nil {
		return [][]string{{approve, tool, agent, team, string(grant.UpTo), noCurrency}}
	}
	var lines [][]string
	for _, currency := range slices.Sorted(maps.Keys(grant.UpToIn)) {
		lines = append(lines, []string{approve, tool, agent, team, string(grant.UpToIn[currency]), currency})
	}
	return lines
}

func grantOf(heldRole string, line []string) approval.Grant {
	return approval.Grant{
		Role: heldRole, Tool: approval.Glob(line[1]), Agent: approval.Glob(line[2]), Team: approval.Glob(line[3]),
		UpTo: approval.Amount(line[4]), Currency: line[5],
	}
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
