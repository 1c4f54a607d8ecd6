package account

import (
	"context"
	"fmt"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// User is an account, without its secrets.
type User struct {
	Email       string
	Name        string
	Roles       []string
	Disabled    bool
	EmailOff    bool // wants no notifications by email
	HasPassword bool
	SSO         bool   // joined to a user of the identity provider
	Invited     bool   // may still be given a link to set a password
	LinkSeenBy  string // the administrator who was shown the link that set the password
	CreatedAt   time.Time
	SignedInAt  time.Time // zero for never
}

func userOf(l store.Login) User {
	return User{
		Email: l.Email, Name: l.Name, Roles: l.Roles, Disabled: l.Disabled, EmailOff: l.EmailOff,
		HasPassword: l.PasswordHash != "", SSO: l.Subject != "", Invited: l.Invited, LinkSeenBy: l.LinkSeenBy,
		CreatedAt: l.CreatedAt, SignedInAt: l.SignedInAt,
	}
}

// NewUser describes an account to add. Only the command line may give a password.
type NewUser struct {
	Email, Name, Password string
	Roles                 []string
}

// roleChange is the data of an event that grants or removes roles.
type roleChange struct {
	Roles  []string `json:"roles"`
	Before []string `json:"before,omitempty"`
}

// AddUser adds an account.
func (s *Service) AddUser(ctx context.Context, by approval.Actor, u NewUser) error {
	if u.Password != "" && !trusted(by) {
		return approval.Errorf(approval.Forbidden, "New users set their own password.").At("password")
	}
	l, err := s.newLogin(ctx, u)
	if err != nil {
		return err
	}
	l.Invited = !trusted(by)
	return s.change(ctx, func(tx *store.Tx) error {
		if err := s.requireAdmin(ctx, tx.Queries, by); err != nil {
			return err
		}
		return insertLogin(ctx, tx, by.Email, l, "Added")
	})
}

func (s *Service) newLogin(ctx context.Context, u NewUser) (l store.Login, err error) {
	if l.Email, err = checkEmail(u.Email); err != nil {
		return l, err
	}
	if l.Name, err = checkName(u.Name); err != nil {
		return l, err
	}
	if l.Roles, err = s.checkRoles(u.Roles); err != nil || u.Password == "" {
		return l, err
	}
	l.PasswordHash, err = s.hashNewPassword(ctx, u.Password)
	return l, err
}

func insertLogin(ctx context.Context, tx *store.Tx, by string, l store.Login, how string) error {
	if other, err := findLogin(ctx, tx.Queries, l.Email); err == nil {
		return approval.Errorf(approval.Conflict, "There is already a user %s.", other.Email).At("email")
	} else if !missing(err) {
		return err
	}
	l.CreatedAt = tx.Now
	if err := tx.InsertUser(ctx, l.User); err != nil {
		return err
	}
	if err := tx.UpdateLogin(ctx, l); err != nil {
		return err
	}
	return record(tx, entry{approval.EventUserAdded, by, l.Email, fmt.Sprintf("%s. Roles: %s.", how, inWords(l.Roles)), roleChange{Roles: l.Roles}})
}

// Users returns every account, by email.
func (s *Service) Users(ctx context.Context, by approval.Actor) ([]User, error) {
	if err := s.requireAdmin(ctx, s.db.Queries, by); err != nil {
		return nil, err
	}
	logins, err := s.db.Logins(ctx)
	users := make([]User, len(logins))
	for i, l := range logins {
		users[i] = userOf(l)
	}
	return users, err
}

// User returns the caller's own account or, for an administrator, anyone's.
func (s *Service) User(ctx context.Context, by approval.Actor, email string) (User, error) {
	if err := s.requireOwnerOrAdmin(ctx, s.db.Queries, by, emailKey(email)); err != nil {
		return User{}, err
	}
	l, err := findLogin(ctx, s.db.Queries, email)
	return userOf(l), err
}

func (s *Service) requireOwnerOrAdmin(ctx context.Context, q store.Queries, by approval.Actor, owner string) error {
	if owner == by.Email {
		return nil
	}
	return s.requireAdmin(ctx, q, by)
}

// SetRoles replaces another user's roles.
func (s *Service) SetRoles(ctx context.Context, by approval.Actor, email string, roles []string) error {
	return s.changeUser(ctx, by, email, func(tx *store.Tx, l store.Login) error {
		roles, err := s.checkRoles(roles)
		if err != nil {
			return err
		}
		if err := requireIndependent(ctx, tx, by, l.Email); err != nil {
			return err
		}
		how := "Roles changed"
		if l.LinkSeenBy == by.Email {
			how += " by the administrator who was shown this account's link"
		}
		return setRoles(ctx, tx, by.Email, l.User, roles, how)
	})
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

func setRoles(ctx context.Context, tx *store.Tx, by string, u store.User, roles []string, how string) error {
	change := roleChange{Roles: roles, Before: u.Roles}
	if slices.Equal(roles, u.Roles) {
		return nil
	}
	u.Roles = roles
	if err := tx.UpdateUser(ctx, u); err != nil {
		return err
	}
	detail := fmt.Sprintf("%s. Before: %s. Now: %s.", how, inWords(change.Before), inWords(roles))
	return record(tx, entry{approval.EventRolesChanged, by, u.Email, detail, change})
}

// SetDisabled disables or enables another user. Disabling ends their sessions
// and links, and suspends their tokens.
func (s *Service) SetDisabled(ctx context.Context, by approval.Actor, email string, disabled bool) error {
	return s.changeUser(ctx, by, email, func(tx *store.Tx, l store.Login) error {
		if l.Email == by.Email {
			return approval.Errorf(approval.Forbidden, "You cannot disable your own account.")
		}
		if l.Disabled == disabled {
			return nil
		}
		l.Disabled = disabled
		if err := tx.UpdateUser(ctx, l.User); err != nil {
			return err
		}
		if !disabled {
			return record(tx, entry{approval.EventUserEnabled, by.Email, l.Email, "Enabled.", nil})
		}
		if err := endAccess(ctx, tx, l.Email); err != nil {
			return err
		}
		return record(tx, entry{approval.EventUserDisabled, by.Email, l.Email, "Disabled.", nil})
	})
}

// endAccess signs a user out everywhere, and voids their links.
func endAccess(ctx context.Context, tx *store.Tx, email string) error {
	if err := tx.DeleteSessions(ctx, email); err != nil {
		return err
	}
	return tx.DeleteLinks(ctx, email)
}

// SetEmailOff says whether the caller wants no notifications by email.
func (s *Service) SetEmailOff(ctx context.Context, by approval.Actor, off bool) error {
	return s.change(ctx, func(tx *store.Tx) error {
		l, err := self(ctx, tx.Queries, by)
		if err != nil {
			return err
		}
		l.EmailOff = off
		return tx.UpdateUser(ctx, l.User)
	})
}
