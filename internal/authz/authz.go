// Package authz answers whether a set of roles may do something. The configured
// roles become a Casbin policy, and every answer is Casbin's.
package authz

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/casbin/casbin/v2"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// Policy is the configured roles. It is safe for concurrent use.
type Policy struct {
	enforcer *casbin.SyncedEnforcer
	roles    []string // sorted
	log      *slog.Logger
}

// New builds the policy.
func New(cfg *config.Config, log *slog.Logger) (*Policy, error) {
	enforcer, err := newEnforcer(cfg.Roles)
	if err != nil {
		return nil, fmt.Errorf("build the role policy: %w", err)
	}
	return &Policy{enforcer, slices.Sorted(maps.Keys(cfg.Roles)), log}, nil
}

// Known reports whether the role is configured. Any other role grants nothing.
func (p *Policy) Known(role string) bool {
	_, found := slices.BinarySearch(p.roles, role)
	return found
}

// MayUse reports whether the roles may make requests to the agent.
func (p *Policy) MayUse(roles []string, agent string) bool {
	return p.allows(roles, request{action: use, agent: agent})
}

// MayActForOthers reports whether the roles may name another person as the requester.
func (p *Policy) MayActForOthers(roles []string) bool {
	return p.allows(roles, request{action: actForOthers})
}

// MayAudit reports whether the roles may read and export the whole log.
func (p *Policy) MayAudit(roles []string) bool { return p.allows(roles, request{action: audit}) }

// MayAdmin reports whether the roles may manage users and tokens.
func (p *Policy) MayAdmin(roles []string) bool { return p.allows(roles, request{action: admin}) }

// MayApproveTool reports whether the roles have a grant on the tool, for any agent and amount.
func (p *Policy) MayApproveTool(roles []string, tool string) bool {
	return p.allows(roles, request{action: oversee, tool: tool})
}

// Reviewer returns the role, among those held, whose grant covers the call. If the
// call is narrowed to some roles, one of those must be held or inherited too, and a
// role that does both is preferred. Whose request it is does not come into it.
func (p *Policy) Reviewer(roles []string, call approval.Call) (role string, ok bool) {
	review := request{approve, call.Tool, call.Agent, call.Amount}
	for _, held := range roles {
		if !p.enforce(held, review) {
			continue
		}
		if p.among([]string{held}, call.ReviewerRoles) {
			return held, true
		}
		if !ok && p.among(roles, call.ReviewerRoles) {
			role, ok = held, true
		}
	}
	return role, ok
}

// RolesFor returns the configured roles that are each enough to review the call.
func (p *Policy) RolesFor(call approval.Call) []string {
	var roles []string
	for _, role := range p.roles {
		if _, ok := p.Reviewer([]string{role}, call); ok {
			roles = append(roles, role)
		}
	}
	return roles
}

// Narrow returns the roles that satisfy two lists of reviewers, and whether any does.
func (p *Policy) Narrow(first, second []string) (roles []string, ok bool) {
	switch {
	case len(second) == 0 || slices.Equal(first, second):
		return first, true
	case len(first) == 0:
		return second, true
	}
	for _, role := range slices.Concat(first, second, p.roles) {
		if held := []string{role}; p.among(held, first) && p.among(held, second) && (roles == nil || !p.among(held, roles)) {
			roles = append(roles, role)
		}
	}
	return roles, roles != nil
}

// Authority returns all that the roles may review, for filtering lists. It covers
// the same calls as Reviewer.
func (p *Policy) Authority(roles []string) approval.Authority {
	var a approval.Authority
	for _, role := range roles {
		if !p.Known(role) {
			continue
		}
		if err := p.extend(&a, role); err != nil {
			p.log.Error("authority not worked out, so none is given", "role", role, "error", err)
			return approval.Authority{}
		}
	}
	slices.Sort(a.Roles)
	a.Roles = slices.Compact(a.Roles)
	return a
}

func (p *Policy) extend(a *approval.Authority, role string) error {
	inherited, err := p.enforcer.GetImplicitRolesForUser(role)
	if err != nil {
		return err
	}
	permissions, err := p.enforcer.GetImplicitPermissionsForUser(role)
	if err != nil {
		return err
	}
	a.Roles = append(append(a.Roles, role), inherited...)
	for _, line := range permissions {
		if grant, ok := grantOf(line); ok && !slices.Contains(a.Grants, grant) {
			a.Grants = append(a.Grants, grant)
		}
	}
	return nil
}

// among reports whether a held role is, or inherits, one of those wanted. Wanting none narrows nothing.
func (p *Policy) among(held, wanted []string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(p.Authority(held).Roles, func(role string) bool { return slices.Contains(wanted, role) })
}

func (p *Policy) allows(roles []string, r request) bool {
	return slices.ContainsFunc(roles, func(role string) bool { return p.enforce(role, r) })
}

func (p *Policy) enforce(role string, r request) bool {
	if !p.Known(role) {
		return false
	}
	ok, err := p.enforcer.Enforce(role, r.action, r.tool, r.agent, string(r.amount))
	if err != nil {
		p.log.Error("permission not worked out, so it is refused", "role", role, "action", r.action, "error", err)
		return false
	}
	return ok
}
