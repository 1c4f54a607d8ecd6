package account

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/policy"
	"countersign/internal/store"
)

const (
	chatPrefix = tokenPrefix + "chat_"

	defaultChatLifetime = time.Hour
	// MaxChatLifetime bounds a chat session, whose token lies in a customer's browser.
	MaxChatLifetime = 24 * time.Hour
)

// IsChatToken reports whether a bearer token has the form of a chat session's.
func IsChatToken(secret string) bool { return strings.HasPrefix(tidy(secret), chatPrefix) }

// NewChatSession describes a chat session to start.
type NewChatSession struct {
	Agent, OnBehalfOf string
	Profile           approval.Profile
	Lifetime          time.Duration // an hour, if 0
}

// ChatToken is what an application hands to its user's browser.
type ChatToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// StartChatSession lets an application vouch for one of its users. A site asks for a session with each
// page that it shows, so the rate limit is counted for each requester, and not for the application.
func (s *Service) StartChatSession(ctx context.Context, app Bearer, n NewChatSession) (ChatToken, error) {
	s.touch(ctx, app.TokenID)
	guest, err := guestOf(s.policy.Snapshot(), app.Actor, n)
	if err != nil {
		return ChatToken{}, cmp.Or(s.count(app.Key()), err)
	}
	if err := s.count(approval.Hash("start", guest.Via, guest.Requester)); err != nil {
		return ChatToken{}, err
	}
	if guest.Requester, err = s.db.Person(ctx, guest.Requester); err != nil {
		return ChatToken{}, err
	}
	token, hash := newSecret(chatPrefix)
	err = s.db.Tx(ctx, func(tx *store.Tx) error {
		guest.ExpiresAt = tx.Now.Add(min(cmp.Or(n.Lifetime, defaultChatLifetime), MaxChatLifetime))
		if !app.ExpiresAt.IsZero() && app.ExpiresAt.Before(guest.ExpiresAt) {
			guest.ExpiresAt = app.ExpiresAt
		}
		return tx.InsertChatSession(ctx, hash, app.TokenID, guest)
	})
	if errors.Is(err, store.ErrNotFound) {
		return ChatToken{}, errNoToken()
	}
	return ChatToken{token, guest.ExpiresAt}, err
}

func guestOf(p *policy.Snapshot, app approval.Actor, n NewChatSession) (approval.Guest, error) {
	if err := app.Require(approval.ScopeUse); err != nil {
		return approval.Guest{}, err
	}
	if !p.Roles.MayActForOthers(app.Roles) {
		return approval.Guest{}, approval.Errorf(approval.Forbidden, "A chat session needs a role with act_for_others.")
	}
	party, err := engine.PartyOf(p, app, n.Agent, n.OnBehalfOf)
	switch {
	case err != nil:
		return approval.Guest{}, err
	case len(p.Agent(n.Agent).Models) == 0:
		return approval.Guest{}, approval.Errorf(approval.Forbidden, "The agent %q has no models, so there is nothing to chat with.", n.Agent)
	case party.Requester == approval.CommandLine:
		return approval.Guest{}, approval.Errorf(approval.BadRequest, "on_behalf_of cannot be %q, which in the log is the operator.", party.Requester).At("on_behalf_of")
	}
	// Via is set also for someone with the application's own address, who must not get its records or roles.
	return approval.Guest{Requester: party.Requester, Via: app.Email, Agent: n.Agent, Profile: n.Profile}, n.Profile.Check()
}

// Guest returns who is behind a chat session's token, and counts the request against their limit.
func (s *Service) Guest(ctx context.Context, secret string) (approval.Actor, error) {
	actor, err := s.CheckGuest(ctx, secret)
	if err != nil {
		return approval.Actor{}, err
	}
	return s.counted(actor)
}

// CheckGuest is Guest without the counting, for a request that has been waiting.
func (s *Service) CheckGuest(ctx context.Context, secret string) (approval.Actor, error) {
	session, err := s.db.ChatSession(ctx, approval.Hash(tidy(secret)), s.db.Now())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return approval.Actor{}, err
	}
	if p := s.policy.Snapshot(); err != nil || !p.Roles.MayServe(session.Roles, session.Agent) || len(p.Agent(session.Agent).Models) == 0 {
		return approval.Actor{}, approval.Errorf(approval.Unauthenticated, "This chat session is unknown or has ended.")
	}
	guest := approval.Actor{Guest: &session.Guest, Scopes: []approval.Scope{approval.ScopeUse}, Channel: approval.ChannelAPI}
	if slices.Contains(session.Scopes, approval.ScopeDecide) {
		guest.Scopes = append(guest.Scopes, approval.ScopeDecide)
	}
	return guest, nil
}
