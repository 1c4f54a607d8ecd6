package account

import (
	"cmp"
	"context"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// SetupLink returns the path of a link that creates the first administrator.
// It returns "" if none is needed, or if no role could administer.
func (s *Service) SetupLink(ctx context.Context) (path string, err error) {
	err = s.change(ctx, func(tx *store.Tx) error {
		if needed, err := s.needsSetup(ctx, tx.Queries); !needed || err != nil {
			return err
		}
		if s.adminRole() != "" {
			path, _, err = insertLink(ctx, tx, Link{})
			return err
		}
		found, err := tx.HasUsers(ctx)
		if err == nil && !found {
			s.log.WarnContext(ctx, "there are no users, and no role has admin: true; add users with: countersign user add")
		}
		return err
	})
	return path, err
}

// needsSetup reports whether the only users, if any, use single sign-on and administer nothing.
func (s *Service) needsSetup(ctx context.Context, q store.Queries) (bool, error) {
	if local, err := q.HasUsersWithoutSSO(ctx); local || err != nil {
		return false, err
	}
	users, err := q.Users(ctx)
	roles := s.policy.Snapshot().Roles
	return err == nil && !slices.ContainsFunc(users, func(u store.User) bool { return roles.MayAdmin(u.Roles) }), err
}

// endSetup voids the setup links if the roles administer, so that none works again when those are taken away.
func (s *Service) endSetup(ctx context.Context, tx *store.Tx, roles []string) error {
	if !s.policy.Snapshot().Roles.MayAdmin(roles) {
		return nil
	}
	return tx.DeleteLinks(ctx, "")
}

// administering returns those of the roles that administer.
func (s *Service) administering(roles []string) []string {
	configured := s.policy.Snapshot().Roles
	return slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return !configured.MayAdmin([]string{role}) })
}

// adminRole returns a role that administers, if possible one that approves nothing.
func (s *Service) adminRole() string {
	configured := s.policy.Snapshot().Roles
	roles := s.administering(configured.Names())
	for _, role := range roles {
		if !configured.MayApproveAny([]string{role}) {
			return role
		}
	}
	if len(roles) == 0 {
		return ""
	}
	return roles[0]
}

// firstAdministrator adds the account that a setup link is used for. One that single
// sign-on has made gets the role only in its owner's browser, since it gets a password too.
func (s *Service) firstAdministrator(ctx context.Context, tx *store.Tx, w Welcome) (store.Login, error) {
	const how = " the first administrator, through the link in the server's log"
	typed, err := s.newLogin(ctx, NewUser{Email: w.Email, Name: w.Name, Roles: []string{s.adminRole()}})
	if err != nil {
		return typed, err
	}
	if err := tx.DeleteLinks(ctx, ""); err != nil {
		return typed, err
	}
	l, err := findLogin(ctx, tx.Queries, typed.Email)
	switch {
	case isNotFound(err):
		return typed, s.insertLogin(ctx, tx, typed.Email, typed, "Added as"+how)
	case err != nil:
		return l, err
	case l.Email != w.SignedInAs:
		return l, approval.Errorf(approval.Conflict,
			"%s has already signed on. If that is you, sign on in this browser and open the link again. If not, give another address.", l.Email).At("email")
	}
	if err := rename(ctx, tx, l.Email, &l.User, cmp.Or(typed.Name, l.Name)); err != nil {
		return l, err
	}
	return l, s.setRoles(ctx, tx, l.Email, l.User, sortedSet(slices.Concat(l.Roles, typed.Roles)), "Made"+how)
}
