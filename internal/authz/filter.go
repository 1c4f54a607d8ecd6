package authz

import (
	"maps"
	"slices"

	"countersign/internal/approval"
)

// Filter says which calls of a view the actor may see, in a form that can become
// SQL. It covers the same calls as Check.
func (r *Roles) Filter(a approval.Actor, view approval.View) approval.Reader {
	reader := approval.Reader{Email: a.Email, All: view == approval.ViewAll && r.Audits(a)}
	if a.Has(approval.ScopeDecide) {
		reader.Reviews, reader.Authority = true, r.Authority(a.Roles)
	}
	return reader
}

// Authority returns all that the roles may review.
func (r *Roles) Authority(roles []string) approval.Authority {
	var a approval.Authority
	inherited, granted := map[string]bool{}, map[approval.Grant]bool{}
	for _, held := range r.held(roles) {
		maps.Copy(inherited, held.is)
		for _, grant := range held.grants {
			if !granted[grant] {
				granted[grant], a.Grants = true, append(a.Grants, grant)
			}
		}
	}
	a.Roles = slices.Sorted(maps.Keys(inherited))
	return a
}
