package store

import (
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/live"
)

func actorFields(a *approval.Actor) []any { return []any{&a.Email, &a.Name, asJSON{&a.Roles}} }

// SessionActor returns the enabled user behind a session that has not expired.
// It is urgent, since the request may be a decision.
func (q Queries) SessionActor(ctx context.Context, sha256 string, now time.Time) (approval.Actor, error) {
	return one(Urgent(ctx), q, actorFields, `
		SELECT u.email, u.name, u.roles FROM sessions s JOIN users u ON u.email = s.email
		WHERE s.sha256 = $1 AND s.expires_at > $2 AND NOT u.disabled`, sha256, at(now))
}

// InsertSession starts a session, and clears away the user's expired ones.
func (tx *Tx) InsertSession(ctx context.Context, sha256, email string, expires time.Time) error {
	if err := tx.exec(ctx, `DELETE FROM sessions WHERE email = $1 AND expires_at <= $2`, email, at(tx.Now)); err != nil {
		return err
	}
	return tx.exec(ctx, `INSERT INTO sessions (sha256, email, expires_at) VALUES ($1, $2, $3)`, sha256, email, at(expires))
}

// DeleteSession ends a session, if it exists.
func (tx *Tx) DeleteSession(ctx context.Context, sha256 string) error {
	tx.Publish(live.Users)
	return tx.exec(ctx, `DELETE FROM sessions WHERE sha256 = $1`, sha256)
}

// DeleteSessions ends all of a user's sessions.
func (tx *Tx) DeleteSessions(ctx context.Context, email string) error {
	tx.Publish(live.Users)
	return tx.exec(ctx, `DELETE FROM sessions WHERE email = $1`, email)
}
