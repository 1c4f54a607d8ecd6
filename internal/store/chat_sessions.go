package store

import (
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/live"
)

// ChatSession is a guest, with the roles and scopes of the token that vouches for them.
type ChatSession struct {
	approval.Guest
	Roles  []string
	Scopes []approval.Scope
}

// ChatSession returns one that has not expired, and whose application is enabled.
func (q Queries) ChatSession(ctx context.Context, sha256 string, now time.Time) (ChatSession, error) {
	fields := func(s *ChatSession) []any {
		return []any{&s.Requester, &s.Via, &s.Agent, asJSON{&s.Profile}, micros{&s.ExpiresAt}, asJSON{&s.Roles}, asJSON{&s.Scopes}}
	}
	return one(ctx, q, fields, `
		SELECT s.requester, u.email, s.agent, s.profile, s.expires_at, u.roles, t.scopes
		FROM chat_sessions s JOIN tokens t ON t.id = s.token_id JOIN users u ON u.email = t.email
		WHERE s.sha256 = $1 AND s.expires_at > $2 AND NOT u.disabled`, sha256, at(now))
}

// InsertChatSession returns ErrNotFound if the token has just been revoked.
func (tx *Tx) InsertChatSession(ctx context.Context, sha256, tokenID string, g approval.Guest) error {
	return tx.execOne(ctx, `
		INSERT INTO chat_sessions (sha256, token_id, requester, agent, profile, expires_at)
		SELECT $1, id, $3, $4, $5, $6 FROM tokens WHERE id = $2`,
		sha256, tokenID, g.Requester, g.Agent, asJSON{g.Profile}, at(g.ExpiresAt))
}

// DeleteChatSessions ends all of a requester's, and returns how many.
func (tx *Tx) DeleteChatSessions(ctx context.Context, requester string) (int, error) {
	n, err := tx.affect(ctx, `DELETE FROM chat_sessions WHERE requester = $1`, requester)
	if n > 0 {
		tx.Publish(live.Users)
	}
	return int(n), err
}

// ofGuest narrows a requester's calls or conversations to those of a guest, if there is one.
// The columns are hidden from the planner, since one person has fewer than one application.
func ofGuest(g *approval.Guest, args *params) string {
	if g == nil {
		return ""
	}
	return " AND " + opaque("via") + " = " + args.add(g.Via) + " AND " + opaque("agent") + " = " + args.add(g.Agent)
}
