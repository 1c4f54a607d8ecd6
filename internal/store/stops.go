package store

import (
	"context"

	"countersign/internal/approval"
	"countersign/internal/live"
)

func stopFields(s *approval.Stop) []any {
	return []any{&s.Kind, &s.Name, &s.By, &s.Reason, micros{&s.At}}
}

// Stops returns the stops in force, oldest first.
func (q Queries) Stops(ctx context.Context) ([]approval.Stop, error) {
	return all(ctx, q, stopFields, `SELECT kind, name, actor, reason, at FROM stops ORDER BY at`)
}

// InsertStop places a stop. It returns ErrChanged if one is there already.
func (tx *Tx) InsertStop(ctx context.Context, s approval.Stop) error {
	tx.Publish(live.Inbox)
	return tx.execIf(ctx, `
		INSERT INTO stops (kind, name, actor, reason, at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`, stopFields(&s)...)
}

// DeleteStop lifts a stop.
func (tx *Tx) DeleteStop(ctx context.Context, kind approval.StopKind, name string) error {
	tx.Publish(live.Inbox)
	return tx.execOne(ctx, `DELETE FROM stops WHERE kind = $1 AND name = $2`, kind, name)
}
