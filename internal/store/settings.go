package store

import (
	"context"
	"errors"
	"fmt"
	"time"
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

// OnceEvery calls queue if no replica has done so for a period, which the named setting keeps. If queue reports false, it stays due.
func (db *DB) OnceEvery(ctx context.Context, name string, period time.Duration, queue func(*Tx) (bool, error)) error {
	if due, err := db.due(ctx, name, period, db.Now()); err != nil || !due {
		return err
	}
	return db.Tx(ctx, func(tx *Tx) error {
		if err := tx.Lock(ctx, name); err != nil {
			return err
		}
		if due, err := tx.due(ctx, name, period, db.Now()); err != nil || !due {
			return err // another replica was quicker
		}
		if queued, err := queue(tx); err != nil || !queued {
			return err
		}
		return tx.SetSetting(ctx, name, tx.Now.Format(time.RFC3339Nano))
	})
}

// due does not wait for a time that a wrong clock has put far ahead.
func (q Queries) due(ctx context.Context, name string, period time.Duration, now time.Time) (bool, error) {
	text, err := q.Setting(ctx, name)
	if err != nil || text == "" {
		return err == nil, err
	}
	last, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return false, fmt.Errorf("read the setting %q: %w", name, err)
	}
	return now.Sub(last).Abs() >= period, nil
}
