package store

import (
	"context"
	"errors"
	"time"
)

// FreeAt returns when a destination takes its next request. It is zero for one that was never held.
func (q Queries) FreeAt(ctx context.Context, destination string) (time.Time, error) {
	free, err := one(ctx, q, func(t *time.Time) []any { return []any{micros{t}} }, `SELECT free_at FROM paces WHERE destination = $1`, destination)
	if errors.Is(err, ErrNotFound) {
		return free, nil
	}
	return free, err
}

// HoldUntil keeps every replica from a destination until a time. It never shortens a hold.
func (tx *Tx) HoldUntil(ctx context.Context, destination string, free time.Time) error {
	return tx.exec(ctx, `
		INSERT INTO paces (destination, free_at) VALUES ($1, $2)
		ON CONFLICT (destination) DO UPDATE SET free_at = excluded.free_at WHERE paces.free_at < excluded.free_at`, destination, at(free))
}
