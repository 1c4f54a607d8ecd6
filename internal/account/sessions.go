package account

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/store"
)

// SessionLifetime is how long a browser session lasts, however much it is used.
const SessionLifetime = 12 * time.Hour

func signedOut() *approval.Error {
	return approval.Errorf(approval.Unauthenticated, "Your session has ended. Sign in again.")
}

// Session returns who is behind a browser's request, and counts it against their limit.
func (s *Service) Session(ctx context.Context, secret string) (approval.Actor, error) {
	actor, err := s.CheckSession(ctx, secret)
	if err != nil {
		return approval.Actor{}, err
	}
	return s.counted(actor)
}

// CheckSession is Session without the counting, for an event stream that is already open.
func (s *Service) CheckSession(ctx context.Context, secret string) (approval.Actor, error) {
	actor, err := s.db.SessionActor(ctx, approval.Hash(secret), s.db.Now())
	if errors.Is(err, store.ErrNotFound) {
		return approval.Actor{}, signedOut()
	} else if err != nil {
		return approval.Actor{}, err
	}
	actor.Scopes, actor.Channel = approval.Scopes(), approval.ChannelPage
	return s.withLoans(ctx, actor)
}

// Vouched returns the enabled user who has an email, for a door that has itself established
// whose email it is. That door sets the actor's Channel.
func (s *Service) Vouched(ctx context.Context, email string) (approval.Actor, error) {
	logins, err := s.db.LoginsAnySpelling(ctx, emailKey(email))
	if err != nil {
		return approval.Actor{}, err
	}
	for _, l := range logins {
		if !l.Disabled {
			return s.withLoans(ctx, l.Actor())
		}
	}
	return approval.Actor{}, approval.Errorf(approval.Unauthenticated, "No enabled account has your email address. Ask an administrator.")
}

func (s *Service) withLoans(ctx context.Context, actor approval.Actor) (approval.Actor, error) {
	return engine.WithLoans(ctx, s.db.Queries, s.policy.Snapshot(), actor, s.db.Now())
}

func (s *Service) counted(actor approval.Actor) (approval.Actor, error) {
	if err := s.count(actor.Key()); err != nil {
		return approval.Actor{}, err
	}
	return actor, nil
}

func (s *Service) count(key string) error {
	perMinute := s.policy.Snapshot().Config.Limits.RequestsPerMinute
	if perMinute == 0 {
		return nil
	}
	if known := s.requests.Load(); known == nil || known.size != perMinute {
		s.requests.CompareAndSwap(known, newBuckets(perMinute, time.Minute/time.Duration(perMinute)))
	}
	if !s.requests.Load().take(key, s.db.Now()) {
		refusal := approval.Errorf(approval.RateLimited, "Too many requests: limits.requests_per_minute is %d for each user. Try again shortly.", perMinute)
		refusal.RetrySeconds = (60 + perMinute - 1) / perMinute
		return refusal
	}
	return nil
}

// StartSession signs a user in with no proof at all. It is for the demo and for tests.
func (s *Service) StartSession(ctx context.Context, email string) (secret string, err error) {
	err = s.changeUser(ctx, CommandLine(), email, func(tx *store.Tx, l store.Login) error {
		secret, err = startSession(ctx, tx, l, "without a password", "")
		return err
	})
	return secret, err
}

func startSession(ctx context.Context, tx *store.Tx, l store.Login, how, clientAddr string) (string, error) {
	if l.Disabled {
		return "", approval.Errorf(approval.Forbidden, "This account is disabled. Ask an administrator.")
	}
	l.Invited, l.SignedInAt, l.Network = false, tx.Now, networkOf(clientAddr)
	if err := tx.UpdateLogin(ctx, l); err != nil {
		return "", err
	}
	secret, hash := newSecret("")
	if err := tx.InsertSession(ctx, hash, l.Email, tx.Now.Add(SessionLifetime)); err != nil {
		return "", err
	}
	if l.Network != "" {
		how += " from " + l.Network
	}
	return secret, record(tx, entry{approval.EventSignedIn, l.Email, l.Email, "Signed in " + how + ".", nil})
}

// SignOut ends a session, if it has not ended already.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	return s.db.Tx(ctx, func(tx *store.Tx) error { return tx.DeleteSession(ctx, approval.Hash(secret)) })
}
