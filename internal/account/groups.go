package account

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"countersign/internal/config"
	"countersign/internal/store"
)

// followGroups makes the provider the judge of each role that a group maps to,
// or did at the last sign-in. Other roles stay as they were given.
func (s *Service) followGroups(ctx context.Context, tx *store.Tx, cfg *config.OIDC, l *store.Login, groups []string) error {
	lastAdmin, err := s.lastAdminRoles(ctx, tx, *l)
	if err != nil {
		return err
	}
	judged := append(Without(groupRoles(cfg), lastAdmin), l.SSORoles...)
	how := "Roles follow the provider's groups"
	if groups == nil {
		how += fmt.Sprintf(", and it sent no claim %q", cfg.GroupsClaim)
	}
	before := l.User
	l.SSORoles = rolesOfGroups(cfg, groups)
	l.Roles = sortedSet(append(Without(l.Roles, judged), l.SSORoles...))
	return s.setRoles(ctx, tx, singleSignOn, before, l.Roles, how)
}

// lastAdminRoles returns the user's roles that administer, if no other enabled user has one.
// Without them, whoever used the setup link would be shut out by their first sign-on.
func (s *Service) lastAdminRoles(ctx context.Context, tx *store.Tx, l store.Login) ([]string, error) {
	own := s.administering(l.Roles)
	if len(own) == 0 {
		return nil, nil
	}
	users, err := tx.Users(ctx)
	if err != nil {
		return nil, err
	}
	for _, other := range users {
		if other.Email != l.Email && !other.Disabled && len(s.administering(other.Roles)) > 0 {
			return nil, nil
		}
	}
	return own, nil
}

// GroupRoles returns the roles that single sign-on gives and takes away.
func (s *Service) GroupRoles() []string {
	return groupRoles(s.policy.Snapshot().Config.OIDC)
}

func groupRoles(cfg *config.OIDC) []string {
	if cfg == nil {
		return nil
	}
	return rolesOfGroups(cfg, slices.Collect(maps.Keys(cfg.Roles)))
}

func rolesOfGroups(cfg *config.OIDC, groups []string) []string {
	var roles []string
	for _, group := range groups {
		roles = append(roles, cfg.Roles[group]...)
	}
	return sortedSet(roles)
}
