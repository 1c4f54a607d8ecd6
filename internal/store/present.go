package store

import (
	"context"
	"slices"
	"strings"

	"countersign/internal/approval"
)

// FingerprintSetting names the configuration in force.
const FingerprintSetting = "config_fingerprint"

// Present is what the checks of a call go by, besides the call and the configuration.
type Present struct {
	InForce string // the fingerprint of the configuration in force
	Stops   []approval.Stop
	users   map[string]User // with only their email, roles and whether they are disabled
}

// User returns the account of someone whom the call names, and whether it exists and is enabled.
func (p Present) User(email string) (_ User, enabled bool) {
	user, exists := p.users[email]
	return user, exists && !user.Disabled
}

// Present reads the present of a call, with the accounts of those who asked for it or reviewed it.
// It takes one statement, unless something is stopped.
func (q Queries) Present(ctx context.Context, c approval.Call) (Present, error) {
	named := []string{c.Requester, c.Via}
	for _, r := range c.Reviews {
		named = append(named, r.People()...)
	}
	p, args := Present{users: map[string]User{}}, params{FingerprintSetting}
	var emails []string
	for _, email := range slices.Compact(slices.Sorted(slices.Values(named))) {
		emails = append(emails, args.add(email))
	}
	var stopped bool
	q = q.reading("settings", "stops", "users")
	err := each(ctx, q, func(u *User) []any { return []any{&p.InForce, &stopped, &u.Email, asJSON{&u.Roles}, &u.Disabled} },
		func(u User) error { p.users[u.Email] = u; return nil }, `
		SELECT coalesce((SELECT value FROM settings WHERE name = $1), ''), EXISTS (SELECT 1 FROM stops),
			coalesce(email, ''), roles, coalesce(disabled, TRUE)
		FROM (SELECT 1) always LEFT JOIN users ON email IN (`+strings.Join(emails, ", ")+`)`, args...)
	if err == nil && stopped {
		p.Stops, err = q.Stops(ctx)
	}
	return p, err
}
