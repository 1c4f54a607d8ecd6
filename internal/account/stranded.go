package account

import (
	"context"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/store"
)

const maxStrandedGroups = 20

// Stranded is what an administrator may know of the calls that no enabled person can approve.
type Stranded struct {
	Calls    int
	Groups   []StrandedGroup // those that have waited longest
	Unlisted int             // the calls of the other groups
}

// StrandedGroup is calls of one tool, agent, team and rule.
type StrandedGroup struct {
	store.StrandedGroup
	Remedy string // for the oldest, since another's amount may need another role
}

// Stranded returns the calls that nobody can decide.
func (s *Service) Stranded(ctx context.Context, by approval.Actor) (st Stranded, err error) {
	if err := s.RequireAdmin(ctx, by); err != nil {
		return st, err
	}
	groups, err := s.db.StrandedGroups(ctx, maxStrandedGroups)
	if err != nil {
		return st, err
	}
	roles := s.policy.Snapshot().Roles
	for _, g := range groups {
		oldest, err := s.db.Brief(ctx, g.OldestID)
		if err != nil {
			return st, err
		}
		st.Calls, st.Groups = st.Calls+g.Calls, append(st.Groups, StrandedGroup{g, remedy(roles.RolesFor(oldest))})
	}
	if len(groups) == maxStrandedGroups {
		all, err := s.db.CountStranded(ctx)
		if err != nil {
			return st, err
		}
		st.Calls, st.Unlisted = all, max(all-st.Calls, 0)
	}
	return st, nil
}

func remedy(roles []string) string {
	if len(roles) == 0 {
		return "No single role may approve this. In the configuration, widen a role’s grant or the rule’s reviewers."
	}
	return "Give another person the role " + strings.Join(roles, " or ") + ", or enable one who has it."
}
