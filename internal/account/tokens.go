package account

import (
	"context"
	"errors"
	"fmt"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// tokenPrefix lets people and secret scanners recognise a token.
const tokenPrefix = "cs_"

// Token is an API token, without its secret.
type Token = store.Token

// NewToken describes a token to create.
type NewToken struct {
	Email, Name string
	Scopes      []approval.Scope // use, if none
	Lifetime    time.Duration    // 0 for one that does not expire
}

// tokenData is the data of an event about a token.
type tokenData struct {
	ID        string           `json:"id"`
	Scopes    []approval.Scope `json:"scopes"`
	ExpiresAt time.Time        `json:"expires_at,omitzero"`
}

// Token returns who is behind a bearer token, with its scopes, and counts the
// request against their limit.
func (s *Service) Token(ctx context.Context, secret string) (approval.Actor, error) {
	bearer, err := s.Bearer(ctx, secret)
	if err != nil {
		return approval.Actor{}, err
	}
	s.touch(ctx, bearer.TokenID)
	return s.counted(bearer.Actor)
}

// touch records that a token is in use. Reading still works while the database cannot be written.
func (s *Service) touch(ctx context.Context, tokenID string) {
	if !s.touches.take(tokenID, s.db.Now()) {
		return
	}
	if err := s.db.Tx(ctx, func(tx *store.Tx) error { return tx.TouchToken(ctx, tokenID) }); err != nil {
		s.log.WarnContext(ctx, "use of a token not recorded", "token_id", tokenID, "error", err)
	}
}

// CheckToken is Token without the counting, for a request that has been waiting.
func (s *Service) CheckToken(ctx context.Context, secret string) (approval.Actor, error) {
	bearer, err := s.Bearer(ctx, secret)
	return bearer.Actor, err
}

// Bearer is a token with its user.
type Bearer = store.Bearer

// Bearer looks a token up, and counts nothing.
func (s *Service) Bearer(ctx context.Context, secret string) (Bearer, error) {
	bearer, err := s.db.Bearer(ctx, approval.Hash(tidy(secret)), s.db.Now())
	if errors.Is(err, store.ErrNotFound) {
		return store.Bearer{}, errNoToken()
	} else if err != nil {
		return store.Bearer{}, err
	}
	bearer.Channel = approval.ChannelAPI
	bearer.Actor, err = s.withLoans(ctx, bearer.Actor)
	return bearer, err
}

func errNoToken() error {
	return approval.Errorf(approval.Unauthenticated, "The token is unknown, expired or revoked, or its user is disabled.")
}

// CreateToken returns the secret of a new token. Only the command line may
// create one for someone else.
func (s *Service) CreateToken(ctx context.Context, by approval.Actor, n NewToken) (string, error) {
	t, err := checkToken(by, n)
	if err != nil {
		return "", err
	}
	secret, hash := newSecret(tokenPrefix)
	err = s.change(ctx, func(tx *store.Tx) error {
		l, err := findLogin(ctx, tx.Queries, t.Email)
		if err != nil {
			return err
		}
		if err := closeInvitation(ctx, tx, l); err != nil {
			return err
		}
		t.Email = l.Email
		if t.CreatedAt = tx.Now; n.Lifetime > 0 {
			t.ExpiresAt = tx.Now.Add(n.Lifetime)
		}
		if err := tx.InsertToken(ctx, t, hash); err != nil {
			return err
		}
		return recordToken(tx, approval.EventTokenCreated, by.Email, t, "Created")
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

func checkToken(by approval.Actor, n NewToken) (t Token, err error) {
	t = Token{ID: approval.NewID("tok"), Email: emailKey(n.Email)}
	if t.Email != by.Email && !trusted(by) {
		return t, approval.Errorf(approval.Forbidden, "You can create tokens only for yourself.")
	}
	if n.Lifetime < 0 {
		return t, approval.Errorf(approval.BadRequest, "A token cannot expire in the past.").At("lifetime")
	}
	if t.Name, err = checkName(n.Name); err != nil {
		return t, err
	}
	t.Scopes, err = checkScopes(n.Scopes)
	return t, err
}

// closeInvitation notes that an enabled account is getting a credential, after which no link opens it.
func closeInvitation(ctx context.Context, tx *store.Tx, l store.Login) error {
	if l.Disabled {
		return userDisabled(l.Email)
	}
	l.Invited = false
	return tx.UpdateLogin(ctx, l)
}

func userDisabled(email string) *approval.Error {
	return approval.Errorf(approval.Conflict, "%s is disabled. Enable the user first.", email)
}

// Tokens returns a user's tokens, or everyone's for "". Only an administrator sees those of others.
func (s *Service) Tokens(ctx context.Context, by approval.Actor, email string) ([]Token, error) {
	if email == "" {
		if err := s.requireAdmin(ctx, s.db.Queries, by); err != nil {
			return nil, err
		}
		return s.db.Tokens(ctx, "")
	}
	u, err := s.User(ctx, by, email)
	if err != nil {
		return nil, err
	}
	return s.db.Tokens(ctx, u.Email)
}

// RevokeToken ends one of the caller's tokens or, for an administrator, anyone's.
func (s *Service) RevokeToken(ctx context.Context, by approval.Actor, id string) error {
	// The id is not quoted back: it could be the secret, pasted by mistake.
	unknown := approval.Errorf(approval.NotFound, "There is no token with that id. It may be revoked already.")
	return s.change(ctx, func(tx *store.Tx) error {
		t, err := tx.Token(ctx, approval.Clean(tidy(id)))
		if err == nil {
			err = s.requireOwnerOrAdmin(ctx, tx.Queries, by, t.Email)
		}
		if errors.Is(err, store.ErrNotFound) || approval.CodeOf(err) == approval.Forbidden {
			return unknown
		} else if err != nil {
			return err
		}
		return revoke(ctx, tx, by.Email, t)
	})
}

func revoke(ctx context.Context, tx *store.Tx, by string, t Token) error {
	if err := tx.DeleteToken(ctx, t.ID); err != nil {
		return err
	}
	return recordToken(tx, approval.EventTokenRevoked, by, t, "Revoked")
}

func recordToken(tx *store.Tx, kind approval.EventType, by string, t Token, verb string) error {
	label := t.ID
	if t.Name != "" {
		label += " (" + t.Name + ")"
	}
	detail := fmt.Sprintf("%s the token %s. Scopes: %s.", verb, label, inWords(t.Scopes))
	return record(tx, entry{kind, by, t.Email, detail, tokenData{t.ID, t.Scopes, t.ExpiresAt}})
}
