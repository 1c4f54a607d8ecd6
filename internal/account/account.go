// Package account knows who people are: users, passwords, sessions, tokens,
// one-time links and single sign-on. Every change is logged as it commits.
package account

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Service manages accounts. It is safe for concurrent use.
type Service struct {
	db     *store.DB
	policy *policy.Current
	log    *slog.Logger

	provider  atomic.Pointer[identityProvider] // the one last asked for
	cookieKey [sha256.Size]byte
	hashing   chan struct{} // a slot for each password being hashed
	guesses   throttle
	resets    resetThrottle
	requests  atomic.Pointer[buckets] // by user, under the limit that was last in force
	touches   *buckets                // by token
}

// New returns the service.
func New(ctx context.Context, current *policy.Current, db *store.DB, log *slog.Logger) (*Service, error) {
	s := &Service{
		policy: current, db: db, log: log,
		hashing: make(chan struct{}, hashesAtOnce), guesses: newThrottle(), resets: newResetThrottle(),
		touches: newBuckets(1, time.Minute),
	}
	err := db.Tx(ctx, func(tx *store.Tx) error {
		key, err := tx.InitSetting(ctx, "cookie_key", rand.Text())
		s.cookieKey = sha256.Sum256([]byte(key))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("load the cookie key: %w", err)
	}
	return s, nil
}

// CookieKey returns the 32 bytes with which all replicas sign cookies.
func (s *Service) CookieKey() []byte { return s.cookieKey[:] }

// CommandLine returns the trusted actor for the server's own commands. No user
// can have its name, which is not an email address.
func CommandLine() approval.Actor {
	return approval.Actor{Email: approval.CommandLine, Name: approval.CommandLine, Scopes: approval.Scopes()}
}

func trusted(by approval.Actor) bool { return by.Email == approval.CommandLine }

// change runs fn while no other account changes, so that what it checks stays
// true: two administrators cannot, say, disable each other at the same moment.
func (s *Service) change(ctx context.Context, fn func(*store.Tx) error) error {
	return s.db.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, "accounts"); err != nil {
			return err
		}
		return fn(tx)
	})
}

// changeUser is change for an administrator's work on one user.
func (s *Service) changeUser(ctx context.Context, by approval.Actor, email string, fn func(*store.Tx, store.Login) error) error {
	return s.change(ctx, func(tx *store.Tx) error {
		if err := s.requireAdmin(ctx, tx.Queries, by); err != nil {
			return err
		}
		l, err := findLogin(ctx, tx.Queries, email)
		if err != nil {
			return err
		}
		return fn(tx, l)
	})
}

// requireAdmin goes by the caller's roles as they are now.
func (s *Service) requireAdmin(ctx context.Context, q store.Queries, by approval.Actor) error {
	if trusted(by) {
		return nil
	}
	l, err := self(ctx, q, by)
	if err == nil && !s.policy.Snapshot().Roles.MayAdmin(l.Roles) {
		return approval.Errorf(approval.Forbidden, "This is for administrators.")
	}
	return err
}

// self returns the caller's own account, if it is still enabled.
func self(ctx context.Context, q store.Queries, by approval.Actor) (store.Login, error) {
	l, err := q.Login(ctx, by.Email)
	if errors.Is(err, store.ErrNotFound) || l.Disabled {
		return store.Login{}, signedOut()
	}
	return l, err
}

// findLogin returns the account of an email as someone typed it, or a NotFound refusal.
func findLogin(ctx context.Context, q store.Queries, email string) (store.Login, error) {
	logins, err := q.LoginsAnySpelling(ctx, emailKey(email))
	if err != nil {
		return store.Login{}, err
	}
	if len(logins) == 0 {
		return store.Login{}, approval.Errorf(approval.NotFound, "There is no user %q.", emailKey(email)).At("email")
	}
	return logins[0], nil
}

func isNotFound(err error) bool { return approval.CodeOf(err) == approval.NotFound }

// entry is an audit event about an account.
type entry struct {
	kind     approval.EventType
	by, whom string
	detail   string
	data     any
}

func record(tx *store.Tx, e entry) (err error) {
	event := approval.Event{Type: e.kind, Actor: e.by, Subject: e.whom, Detail: e.detail}
	if e.data != nil {
		if event.Data, err = json.Marshal(e.data); err != nil {
			return fmt.Errorf("encode event %s: %w", e.kind, err)
		}
	}
	_, err = tx.Log(event)
	return err
}

// RequireAdmin refuses a caller who is not an administrator at this moment.
func (s *Service) RequireAdmin(ctx context.Context, by approval.Actor) error {
	return s.requireAdmin(ctx, s.db.Queries, by)
}
