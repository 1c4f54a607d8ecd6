package account

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// LinkPath is the page that opens a one-time link. The secret goes in the
// query, which request logs leave out.
const LinkPath = "/welcome"

// How long an unused link works.
const (
	LinkLifetime  = 72 * time.Hour
	ResetLifetime = 30 * time.Minute
)

// Link is what a one-time link is for.
type Link = store.Link

// insertLink returns the link's path, and its hash.
func insertLink(ctx context.Context, tx *store.Tx, l Link) (path, sha256 string, err error) {
	lifetime := LinkLifetime
	if l.Reset {
		lifetime = ResetLifetime
	}
	secret, hash := newSecret("")
	return LinkPath + "?code=" + secret, hash, tx.InsertLink(ctx, hash, l, tx.Now.Add(lifetime))
}

// ReadLink says what a link is for. It does not use the link up: mail scanners open links too.
func (s *Service) ReadLink(ctx context.Context, code string) (Link, error) {
	return s.openLink(ctx, s.db.Queries, code)
}

func (s *Service) openLink(ctx context.Context, q store.Queries, code string) (store.Link, error) {
	return s.openHashed(ctx, q, approval.Hash(tidy(code)))
}

func (s *Service) openHashed(ctx context.Context, q store.Queries, sha256 string) (store.Link, error) {
	gone := approval.Errorf(approval.NotFound, "This link has been used, replaced or has expired. If you have a password, sign in or choose “Forgot password”. If not, ask an administrator for a new link.")
	link, err := q.Link(ctx, sha256, s.db.Now())
	if errors.Is(err, store.ErrNotFound) {
		return link, gone
	} else if err != nil {
		return link, err
	}
	if open, err := s.stillOpen(ctx, q, link); open || err != nil {
		return link, err
	}
	return store.Link{}, gone
}

func (s *Service) stillOpen(ctx context.Context, q store.Queries, link Link) (bool, error) {
	if link.Email == "" {
		return s.needsSetup(ctx, q)
	}
	l, err := q.Login(ctx, link.Email)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return false, nil
	case link.Reset:
		return mayReset(l), err
	}
	return l.Invited, err
}

// Welcome is what someone types on a link's page. Only the first administrator gives an email and a name.
type Welcome struct {
	Code, Email, Name, Password string
	SignedInAs                  string // the browser's user, if it has one
}

// UseLink sets an account's password, ends its sessions, and returns the secret of a new one.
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
		switch {
		case link.Reset: // LinkSeenBy stays: that administrator may hold tokens, or read the mailbox
			detail = "Password reset through a one-time link that was sent by email."
		case link.SeenBy != "":
			l.LinkSeenBy, detail = link.SeenBy, "Password set through a one-time link that was shown to "+link.SeenBy+"."
		}
		if err := setPassword(ctx, tx, l.Email, &l, hash, detail); err != nil {
			return err
		}
		secret, err = startSession(ctx, tx, l, "through a one-time link", clientAddr)
		return err
	})
	return secret, err
}

// linkLogin returns the account that a link opens.
func (s *Service) linkLogin(ctx context.Context, tx *store.Tx, link Link, w Welcome) (store.Login, error) {
	if link.Email == "" {
		return s.firstAdministrator(ctx, tx, w)
	}
	return tx.Login(ctx, link.Email)
}
