package account

import (
	"context"
	"fmt"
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
	SlackOff    bool // wants no direct messages in Slack
	HasPassword bool
	SSO         bool   // joined to a user of the identity provider
	Invited     bool   // may still be given a link to set a password
	LinkSeenBy  string // the administrator who was shown the link that set the password
	CreatedAt   time.Time
	DisabledAt  time.Time // zero unless disabled, and if the first release did it
	SignedInAt  time.Time // zero for never
}

func userOf(l store.Login) User {
	return User{
		Email: l.Email, Name: l.Name, Roles: l.Roles, Disabled: l.Disabled, EmailOff: l.EmailOff, SlackOff: l.SlackOff,
		HasPassword: l.PasswordHash != "", SSO: l.Subject != "", Invited: l.Invited, LinkSeenBy: l.LinkSeenBy,
		CreatedAt: l.CreatedAt, DisabledAt: l.DisabledAt, SignedInAt: l.SignedInAt,
	}
}

// NewUser describes an account to add. Only the command line may give a password.
type NewUser struct {
	Email, Name, Password string
	Roles                 []string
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
		if err := tx.DeleteLinks(ctx, ""); err != nil { // whoever adds users needs no setup link
			return err
		}
		return s.insertLogin(ctx, tx, by.Email, l, "Added")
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

func (s *Service) insertLogin(ctx context.Context, tx *store.Tx, by string, l store.Login, how string) error {
	if other, err := findLogin(ctx, tx.Queries, l.Email); err == nil {
		return approval.Errorf(approval.Conflict, "There is already a user %s.", other.Email).At("email")
	} else if !isNotFound(err) {
		return err
	}
	l.CreatedAt = tx.Now
	if err := tx.InsertUser(ctx, l.User); err != nil {
		return err
	}
	if err := tx.UpdateLogin(ctx, l); err != nil {
		return err
	}
	detail := fmt.Sprintf("%s. Roles: %s.", how, inWords(l.Roles))
	return s.recordAuthority(ctx, tx, entry{approval.EventUserAdded, by, l.Email, detail, approval.RoleChange{Roles: l.Roles}}, l.Roles)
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

// Rename corrects a user's name. It is refused if the name is no longer the one that was seen.
func (s *Service) Rename(ctx context.Context, by approval.Actor, email, seen, typed string) error {
	return s.changeUser(ctx, by, email, func(tx *store.Tx, l store.Login) error {
		name, err := checkName(typed)
		if err != nil {
			return err
		}
		if oneLine(l.Name) != oneLine(seen) && l.Name != name {
			return approval.Errorf(approval.Conflict, "Not saved, because the name became %q while this page was open. Save again to replace it.", l.Name).At("name")
		}
		return rename(ctx, tx, by.Email, &l.User, name)
	})
}

func rename(ctx context.Context, tx *store.Tx, by string, u *store.User, name string) error {
	if u.Name == name {
		return nil
	}
	detail := fmt.Sprintf("Name changed. Before: %q. Now: %q.", u.Name, name)
	u.Name = name
	if err := tx.UpdateUser(ctx, *u); err != nil {
		return err
	}
	return record(tx, entry{approval.EventUserRenamed, by, u.Email, detail, nil})
}

// SetDisabled disables or enables another user. Disabling ends their sessions
// and links, and suspends their tokens.
func (s *Service) SetDisabled(ctx context.Context, by approval.Actor, email string, disabled bool) error {
	return s.changeUser(ctx, by, email, func(tx *store.Tx, l store.Login) error { return s.setDisabled(ctx, tx, by, l, disabled) })
}

// Suspension tells one disabling of a user, with the roles that enabling would give back, from any other.
func (u User) Suspension() string {
	return fmt.Sprint(u.DisabledAt.UnixMicro(), u.Roles)
}

// Enable enables a user whose Suspension is still the one that was seen.
func (s *Service) Enable(ctx context.Context, by approval.Actor, email, seen string) error {
	return s.changeUser(ctx, by, email, func(tx *store.Tx, l store.Login) error {
		if l.Disabled && userOf(l).Suspension() != seen {
			return approval.Errorf(approval.Conflict,
				"The user stays disabled: while this page was open, they were disabled again or their roles changed. Check below before you enable them.")
		}
		return s.setDisabled(ctx, tx, by, l, false)
	})
}

func (s *Service) setDisabled(ctx context.Context, tx *store.Tx, by approval.Actor, l store.Login, disabled bool) error {
	if l.Email == by.Email {
		return approval.Errorf(approval.Forbidden, "You cannot disable your own account.")
	}
	if l.Disabled == disabled {
		return nil
	}
	if err := tx.SetUserDisabled(ctx, l.Email, disabled); err != nil {
		return err
	}
	if !disabled {
		return s.recordAuthority(ctx, tx, entry{approval.EventUserEnabled, by.Email, l.Email, "Enabled.", nil}, l.Roles)
	}
	if err := endAccess(ctx, tx, l.Email); err != nil {
		return err
	}
	return s.recordAuthority(ctx, tx, entry{approval.EventUserDisabled, by.Email, l.Email, "Disabled.", nil}, l.Roles)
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
	return s.changeSelf(ctx, by, func(u *store.User) { u.EmailOff = off })
}

// SetSlackOff says whether the caller wants no direct messages in Slack.
func (s *Service) SetSlackOff(ctx context.Context, by approval.Actor, off bool) error {
	return s.changeSelf(ctx, by, func(u *store.User) { u.SlackOff = off })
}

func (s *Service) changeSelf(ctx context.Context, by approval.Actor, set func(*store.User)) error {
	return s.change(ctx, func(tx *store.Tx) error {
		l, err := self(ctx, tx.Queries, by)
		if err != nil {
			return err
		}
		set(&l.User)
		return tx.UpdateUser(ctx, l.User)
	})
}
