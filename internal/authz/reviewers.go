package authz

import (
	"slices"

	"countersign/internal/approval"
)

// satisfy reports whether the held roles are, or inherit, one role from each list.
func satisfy(held []*role, lists [][]string) bool {
	for _, wanted := range lists {
		if !slices.ContainsFunc(held, func(one *role) bool { return one.isAny(wanted) }) {
			return false
		}
	}
	return true
}

// Simplify drops each list of reviewers that another makes needless: whoever
// must be a director need not also be named as a manager.
func (r *Roles) Simplify(req approval.Requirement) approval.Requirement {
	var kept [][]string
	for _, list := range req.Reviewers {
		if !slices.ContainsFunc(kept, func(other []string) bool { return r.implies(other, list) }) {
			kept = append(slices.DeleteFunc(kept, func(other []string) bool { return r.implies(list, other) }), list)
		}
	}
	req.Reviewers = kept
	return req
}

// implies reports whether everyone with a role from the first list has one from the second.
func (r *Roles) implies(first, second []string) bool {
	return !slices.ContainsFunc(first, func(name string) bool {
		return !slices.Contains(second, name) && !satisfy(r.held([]string{name}), [][]string{second})
	})
}
