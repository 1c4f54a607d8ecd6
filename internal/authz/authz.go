// Package authz answers what a person may do. Check is the one answer for a
// call, and Filter says the same for lists. The configured roles become a Casbin
// policy, and every answer is Casbin's.
package authz

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// Roles is the configured roles. It is safe for concurrent use.
type Roles struct {
	byName map[string]func() (*role, error) // each is compiled when it is first asked about
	lendTo map[string][]string              // delegate_to, of the roles that have it
	log    *slog.Logger
}

// New prepares the roles.
func New(cfg *config.Config, log *slog.Logger) (*Roles, error) {
	hierarchy, err := newHierarchy(cfg.Roles)
	if err != nil {
		return nil, fmt.Errorf("build the role hierarchy: %w", err)
	}
	r := &Roles{byName: map[string]func() (*role, error){}, lendTo: map[string][]string{}, log: log}
	for name, configured := range cfg.Roles {
		if len(configured.DelegateTo) > 0 {
			r.lendTo[name] = configured.DelegateTo
		}
		r.byName[name] = sync.OnceValues(func() (*role, error) { return newRole(name, cfg.Roles, hierarchy) })
	}
	return r, nil
}

// Names returns the configured roles, sorted. Any other role grants nothing.
func (r *Roles) Names() []string { return slices.Sorted(maps.Keys(r.byName)) }

// Known reports whether the role is configured.
func (r *Roles) Known(name string) bool { return r.byName[name] != nil }

// MayUse reports whether the roles may make requests to the agent.
func (r *Roles) MayUse(roles []string, agent string) bool {
	return r.allows(roles, request{action: use, agent: agent})
}

// MayActForOthers reports whether the roles may name another person as the requester.
func (r *Roles) MayActForOthers(roles []string) bool {
	return r.allows(roles, request{action: actForOthers})
}

// MayServe reports whether an application with the roles may use the agent for its own users.
func (r *Roles) MayServe(roles []string, agent string) bool {
	return r.MayUse(roles, agent) && r.MayActForOthers(roles)
}

// MayAudit reports whether the roles may read and export the whole log.
func (r *Roles) MayAudit(roles []string) bool { return r.allows(roles, request{action: audit}) }

// Audits is MayAudit for an actor, whose credential needs the scope too.
func (r *Roles) Audits(a approval.Actor) bool {
	return a.Has(approval.ScopeAudit) && r.MayAudit(a.Roles)
}

// MayAdmin reports whether the roles may manage users and tokens.
func (r *Roles) MayAdmin(roles []string) bool { return r.allows(roles, request{action: admin}) }

// MayApproveAny reports whether the roles have any grant at all.
func (r *Roles) MayApproveAny(roles []string) bool {
	return slices.ContainsFunc(r.held(roles), func(held *role) bool { return len(held.grants) > 0 })
}

// Reviews reports whether the actor has any grant, of their own or by a loan.
func (r *Roles) Reviews(a approval.Actor) bool { return r.MayApproveAny(r.withLent(a)) }

// MayApproveTool reports whether the roles have a grant on the tool, for any agent, team and amount.
func (r *Roles) MayApproveTool(roles []string, tool string) bool {
	return r.allows(roles, request{action: oversee, tool: tool})
}

// MayStopAny reports whether there is any stop that the roles may place.
func (r *Roles) MayStopAny(roles []string) bool { return r.MayApproveAny(roles) || r.MayAdmin(roles) }

// MayStop reports whether the roles may place and lift the stop.
func (r *Roles) MayStop(roles []string, kind approval.StopKind, target string) bool {
	switch kind {
	case approval.StopTool:
		return r.MayAdmin(roles) || r.MayApproveTool(roles, target)
	case approval.StopAgent:
		return r.MayAdmin(roles)
	}
	return false
}

// held returns those of the named roles that are configured.
func (r *Roles) held(names []string) []*role {
	var held []*role
	for _, name := range names {
		if !r.Known(name) {
			continue
		}
		compiled, err := r.byName[name]()
		if err != nil {
			r.log.Error("a role was not compiled, so it grants nothing", "role", name, "error", err)
			continue
		}
		held = append(held, compiled)
	}
	return held
}

func (r *Roles) allows(roles []string, req request) bool {
	return slices.ContainsFunc(r.held(roles), func(held *role) bool { return r.enforce(held, req) != nil })
}

// enforce returns the policy line that permits the request, or nil.
func (r *Roles) enforce(held *role, req request) []string {
	ok, line, err := held.enforcer.EnforceEx(req.values()...)
	if err != nil {
		r.log.Error("permission not worked out, so it is refused", "role", held.name, "action", req.action, "error", err)
	}
	if err != nil || !ok {
		return nil
	}
	return line
}
