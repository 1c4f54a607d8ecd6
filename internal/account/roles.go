package account

import (
	"context"
	"fmt"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/store"
)

// SetRoles replaces another user's roles, whatever they are.
func (s *Service) SetRoles(ctx context.Context, by approval.Actor, email string, roles []string) error {
	return s.changeUser(ctx, by, email, func(tx *store.Tx, l store.Login) error { return s.replaceRoles(ctx, tx, by, l, roles) })
}

// ChangeRoles is SetRoles for someone who saw the roles, and is refused if they are others by now.
func (s *Service) ChangeRoles(ctx context.Context, by approval.Actor, email string, seen, roles []string) error {
	return s.changeUser(ctx, by, email, func(tx *store.Tx, l store.Login) error {
		if now := sortedSet(l.Roles); !slices.Equal(now, sortedSet(seen)) && !slices.Equal(now, sortedSet(roles)) {
			return approval.Errorf(approval.Conflict,
				"Nothing was saved, because the roles changed while this page was open. They were: %s. They are now: %s.", inWords(seen), inWords(now)).At("roles")
		}
		return s.replaceRoles(ctx, tx, by, l, roles)
	})
}

func (s *Service) replaceRoles(ctx context.Context, tx *store.Tx, by approval.Actor, l store.Login, typed []string) error {
	roles, err := s.checkRoles(typed)
	if err != nil {
		return err
	}
	if err := requireIndependent(ctx, tx, by, l.Email); err != nil {
		return err
	}
	if err := s.endSetup(ctx, tx, roles); err != nil {
		return err
	}
	how := "Roles changed"
	if l.LinkSeenBy == by.Email {
		how += " by the administrator who was shown this account's link"
	}
	return s.setRoles(ctx, tx, by.Email, l.User, roles, how)
}

// requireIndependent refuses an administrator who is the user, or may be: one
// whose password was set through a link that the user saw, however indirectly.
func requireIndependent(ctx context.Context, tx *store.Tx, by approval.Actor, email string) error {
	if approval.SamePerson(by.Email, email) {
		return approval.Errorf(approval.Forbidden, "You cannot change your own roles. Ask another administrator, or use the command line.")
	}
	// Whoever saw a link had a credential before its account did, so the chain ends.
	for next := by.Email; next != "" && !trusted(by); {
		l, err := tx.Login(ctx, next)
		if err != nil {
			return err
		}
		if next = l.LinkSeenBy; next == email {
			return approval.Errorf(approval.Forbidden,
				"You cannot change the roles of %s, because your access comes from a link that was shown to them. Use the command line.", email)
		}
	}
	return nil
}

func (s *Service) setRoles(ctx context.Context, tx *store.Tx, by string, u store.User, roles []string, how string) error {
	change := approval.RoleChange{Roles: roles, Before: u.Roles}
	if slices.Equal(roles, u.Roles) {
		return nil
	}
	u.Roles = roles
	if err := tx.UpdateUser(ctx, u); err != nil {
		return err
	}
	detail := fmt.Sprintf("%s. Before: %s. Now: %s.", how, inWords(change.Before), inWords(roles))
	return s.recordAuthority(ctx, tx, entry{approval.EventRolesChanged, by, u.Email, detail, change}, slices.Concat(change.Before, roles))
}

// recordAuthority logs a change of who may do what, and has the gate follow it. Roles are all that the user had or has.
func (s *Service) recordAuthority(ctx context.Context, tx *store.Tx, e entry, roles []string) error {
	if err := record(tx, e); err != nil {
		return err
	}
	return engine.UserChanged(ctx, tx, s.policy.Snapshot(), e.whom, roles)
}

// Without returns the roles that are not among the others.
func Without(roles, others []string) []string {
	return slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return slices.Contains(others, role) })
}
