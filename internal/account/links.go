package account

import (
	"context"
	"errors"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// LinkPath is the page that opens a one-time link. The secret goes in the
// query, which request logs leave out.
const LinkPath = "/welcome"

// LinkLifetime is how long an unused link works.
const LinkLifetime = 72 * time.Hour

func insertLink(ctx context.Context, tx *store.Tx, l store.Link) (path string, err error) {
	secret, hash := newSecret("")
	return LinkPath + "?code=" + secret, tx.InsertLink(ctx, hash, l, tx.Now.Add(LinkLifetime))
}

// SetupLink returns the path of a link that creates the first administrator.
// It returns "" once any user exists, or if no role could administer.
func (s *Service) SetupLink(ctx context.Context) (path string, err error) {
	err = s.change(ctx, func(tx *store.Tx) error {
		if found, err := tx.HasUsers(ctx); found || err != nil {
			return err
		}
		if s.adminRole() == "" {
			s.log.WarnContext(ctx, "there are no users, and no role has admin: true; add users with: countersign user add")
			return nil
		}
		path, err = insertLink(ctx, tx, store.Link{})
		return err
	})
	return path, err
}

// adminRole returns a role that administers, if possible one that approves nothing.
func (s *Service) adminRole() string {
	configured := s.policy.Snapshot().Roles
	roles := slices.DeleteFunc(configured.Names(), func(role string) bool { return !configured.MayAdmin([]string{role}) })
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

// LinkEmail returns whom a link is for, or "" if it creates the first
// administrator. It does not use the link up: mail scanners open links too.
func (s *Service) LinkEmail(ctx context.Context, code string) (string, error) {
	link, err := s.openLink(ctx, s.db.Queries, code)
	return link.Email, err
}

func (s *Service) openLink(ctx context.Context, q store.Queries, code string) (store.Link, error) {
	return s.openHashed(ctx, q, approval.Hash(tidy(code)))
}

func (s *Service) openHashed(ctx context.Context, q store.Queries, sha256 string) (store.Link, error) {
	gone := approval.Errorf(approval.NotFound, "This link has been used, replaced or has expired. Sign in, or ask an administrator for a new one.")
	link, err := q.Link(ctx, sha256, s.db.Now())
	if errors.Is(err, store.ErrNotFound) {
		return link, gone
	} else if err != nil {
		return link, err
	}
	if open, err := stillOpen(ctx, q, link); open || err != nil {
		return link, err
	}
	return store.Link{}, gone
}

func stillOpen(ctx context.Context, q store.Queries, link store.Link) (bool, error) {
	if link.Email == "" {
		found, err := q.HasUsers(ctx)
		return !found, err
	}
	l, err := q.Login(ctx, link.Email)
	return l.Invited, err
}

// Welcome is what someone types on a link's page. Only the first administrator gives an email and a name.
type Welcome struct {
	Code, Email, Name, Password string
}

// UseLink sets an account's first password, and returns the secret of a session.
func (s *Service) UseLink(ctx context.Context, w Welcome, clientAddr string) (secret string, err error) {
	if _, err := s.openLink(ctx, s.db.Queries, w.Code); err != nil {
		return "", err
	}
	hash, err := s.hashNewPassword(ctx, w.Password)
	if err != nil {
		return "", err
	}
	err = s.change(ctx, func(tx *store.Tx) error {
		link, err := s.openLink(ctx, tx.Queries, w.Code)
		if err != nil {
			return err
		}
		l, err := s.linkLogin(ctx, tx, link, w)
		if err != nil {
			return err
		}
		detail := "Password set through a one-time link."
		if l.LinkSeenBy = link.SeenBy; link.SeenBy != "" {
			detail = "Password set through a one-time link that was shown to " + link.SeenBy + "."
		}
		if err := setPassword(ctx, tx, l.Email, &l, hash, detail); err != nil {
			return err
		}
		secret, err = startSession(ctx, tx, l, "through a one-time link", clientAddr)
		return err
	})
	return secret, err
}

// linkLogin returns the account that a link opens, adding it for the first administrator.
func (s *Service) linkLogin(ctx context.Context, tx *store.Tx, link store.Link, w Welcome) (store.Login, error) {
	if link.Email != "" {
		return tx.Login(ctx, link.Email)
	}
	l, err := s.newLogin(ctx, NewUser{Email: w.Email, Name: w.Name, Roles: []string{s.adminRole()}})
	if err != nil {
		return l, err
	}
	if err := tx.DeleteLinks(ctx, ""); err != nil {
		return l, err
	}
	return l, insertLogin(ctx, tx, l.Email, l, "Added as the first administrator, through the link in the server's log")
}
