package store

import (
	"context"
	"time"

	"countersign/internal/live"
)

// User is an account.
type User struct {
	Email     string
	Name      string
	Roles     []string
	Disabled  bool
	EmailOff  bool // wants no notifications by email
	CreatedAt time.Time
}

const userColumns = `email, name, roles, disabled, email_off, created_at`

func userFields(u *User) []any {
	return []any{&u.Email, &u.Name, asJSON{&u.Roles}, &u.Disabled, &u.EmailOff, micros{&u.CreatedAt}}
}

// User returns the account with a lower-case email.
func (q Queries) User(ctx context.Context, email string) (User, error) {
	return one(ctx, q, userFields, `SELECT `+userColumns+` FROM users WHERE email = $1`, email)
}

// Users returns every account, by email.
func (q Queries) Users(ctx context.Context) ([]User, error) {
	return all(ctx, q, userFields, `SELECT `+userColumns+` FROM users ORDER BY email`)
}

// InsertUser adds an account.
func (tx *Tx) InsertUser(ctx context.Context, u User) error {
	tx.Publish(live.Users)
	return tx.exec(ctx, `INSERT INTO users (`+userColumns+`) VALUES ($1, $2, $3, $4, $5, $6)`, userFields(&u)...)
}

// UpdateUser stores a changed account.
func (tx *Tx) UpdateUser(ctx context.Context, u User) error {
	tx.Publish(live.Users)
	return tx.execOne(ctx, `UPDATE users SET name = $2, roles = $3, disabled = $4, email_off = $5 WHERE email = $1`,
		u.Email, u.Name, asJSON{u.Roles}, u.Disabled, u.EmailOff)
}
