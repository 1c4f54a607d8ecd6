package store

import (
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/live"
)

// Token is an API token, without its secret.
type Token struct {
	ID        string
	Email     string
	Name      string
	Scopes    []approval.Scope
	CreatedAt time.Time
	ExpiresAt time.Time // zero for never
	UsedAt    time.Time // to the minute; zero for never
}

const tokenColumns = `id, email, name, scopes, created_at, expires_at, used_at`

func tokenFields(t *Token) []any {
	return []any{&t.ID, &t.Email, &t.Name, asJSON{&t.Scopes}, micros{&t.CreatedAt}, micros{&t.ExpiresAt}, micros{&t.UsedAt}}
}

// Bearer is the user behind a token, with the token's scopes.
type Bearer struct {
	approval.Actor
	TokenID   string
	ExpiresAt time.Time // zero for never
}

// Bearer returns the enabled user behind a token that has not expired.
// It is urgent, since the request may be a decision.
func (q Queries) Bearer(ctx context.Context, sha256 string, now time.Time) (Bearer, error) {
	fields := func(b *Bearer) []any {
		return append(actorFields(&b.Actor), asJSON{&b.Scopes}, &b.TokenID, micros{&b.ExpiresAt})
	}
	return one(Urgent(ctx), q, fields, `
		SELECT u.email, u.name, u.roles, t.scopes, t.id, t.expires_at FROM tokens t JOIN users u ON u.email = t.email
		WHERE t.sha256 = $1 AND (t.expires_at IS NULL OR t.expires_at > $2) AND NOT u.disabled`, sha256, at(now))
}

// Token returns one token.
func (q Queries) Token(ctx context.Context, id string) (Token, error) {
	return one(ctx, q, tokenFields, `SELECT `+tokenColumns+` FROM tokens WHERE id = $1`, id)
}

// Tokens returns a user's tokens, or everyone's for "", by user and newest first.
func (q Queries) Tokens(ctx context.Context, email string) ([]Token, error) {
	return all(ctx, q, tokenFields,
		`SELECT `+tokenColumns+` FROM tokens WHERE $1 IN (email, '') ORDER BY email, created_at DESC, id DESC`, email)
}

// InsertToken adds a token.
func (tx *Tx) InsertToken(ctx context.Context, t Token, sha256 string) error {
	return tx.exec(ctx, `INSERT INTO tokens (`+tokenColumns+`, sha256) VALUES (`+placeholders(1, 8)+`)`, append(tokenFields(&t), sha256)...)
}

// TouchToken records that a token is in use.
func (tx *Tx) TouchToken(ctx context.Context, id string) error {
	return tx.exec(ctx, `UPDATE tokens SET used_at = $2 WHERE id = $1`, id, at(tx.Now))
}

// DeleteToken revokes a token.
func (tx *Tx) DeleteToken(ctx context.Context, id string) error {
	tx.Publish(live.Users)
	return tx.execOne(ctx, `DELETE FROM tokens WHERE id = $1`, id)
}
