package store

import (
	"context"
	"time"
)

// Link lets its holder set an account's password, once.
type Link struct {
	Email  string `db:"email"`   // empty in a link for the first administrator
	SeenBy string `db:"seen_by"` // the administrator who was shown it, if any
	Reset  bool   `db:"reset"`   // it replaces a forgotten password
}

// Link returns a link that has not expired.
func (q Queries) Link(ctx context.Context, sha256 string, now time.Time) (Link, error) {
	var l Link
	err := q.get(ctx, &l, `SELECT email, seen_by, reset FROM links WHERE sha256 = $1 AND expires_at > $2`, sha256, at(now))
	return l, err
}

// InsertLink adds a link, and clears away those that have expired.
func (tx *Tx) InsertLink(ctx context.Context, sha256 string, l Link, expires time.Time) error {
	if err := tx.exec(ctx, `DELETE FROM links WHERE expires_at <= $1`, at(tx.Now)); err != nil {
		return err
	}
	return tx.exec(ctx, `INSERT INTO links (sha256, email, seen_by, reset, expires_at) VALUES ($1, $2, $3, $4, $5)`,
		sha256, l.Email, l.SeenBy, l.Reset, at(expires))
}

// DeleteLinks voids the links for an email.
func (tx *Tx) DeleteLinks(ctx context.Context, email string) error {
	return tx.exec(ctx, `DELETE FROM links WHERE email = $1`, email)
}
