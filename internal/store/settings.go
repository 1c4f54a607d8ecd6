package store

import (
	"context"
	"errors"
)

// Setting returns a value that all servers of this database share, or "".
func (q Queries) Setting(ctx context.Context, name string) (string, error) {
	var value string
	err := q.get(ctx, &value, `SELECT value FROM settings WHERE name = $1`, name)
	if errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return value, err
}

const setSetting = `INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`

// SetSetting replaces a setting.
func (tx *Tx) SetSetting(ctx context.Context, name, value string) error {
	return tx.exec(ctx, setSetting, name, value)
}

// InitSetting sets a setting unless it has a value, and returns the one that it then has.
func (tx *Tx) InitSetting(ctx context.Context, name, value string) (string, error) {
	if err := tx.exec(ctx, `INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, value); err != nil {
		return "", err
	}
	return tx.Setting(ctx, name)
}
