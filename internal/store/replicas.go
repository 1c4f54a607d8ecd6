package store

import (
	"context"
	"time"
)

// Replica is one server of the database, as it last reported.
type Replica struct {
	ID          string
	Fingerprint string // of its configuration
	SeenAt      time.Time
}

// Replicas returns those seen since a time. The last to start or reload comes first.
func (q Queries) Replicas(ctx context.Context, seenSince time.Time) ([]Replica, error) {
	return all(ctx, q, func(r *Replica) []any { return []any{&r.ID, &r.Fingerprint, micros{&r.SeenAt}} },
		`SELECT id, fingerprint, seen_at FROM replicas WHERE seen_at > $1 ORDER BY turn DESC`, at(seenSince))
}

// PutReplicaFirst records that a replica has put its configuration in force.
func (tx *Tx) PutReplicaFirst(ctx context.Context, id, fingerprint string) error {
	return tx.exec(ctx, `
		INSERT INTO replicas (id, fingerprint, turn, seen_at) VALUES ($1, $2, (SELECT coalesce(max(turn), 0) + 1 FROM replicas), $3)
		ON CONFLICT (id) DO UPDATE SET fingerprint = excluded.fingerprint, turn = excluded.turn, seen_at = excluded.seen_at`,
		id, fingerprint, at(tx.Now))
}

// TouchReplica records that a replica lives. One that was forgotten comes back last in turn.
func (tx *Tx) TouchReplica(ctx context.Context, id, fingerprint string) error {
	return tx.exec(ctx, `
		INSERT INTO replicas (id, fingerprint, turn, seen_at) VALUES ($1, $2, 0, $3)
		ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at`, id, fingerprint, at(tx.Now))
}

// DeleteReplica removes one that stops.
func (tx *Tx) DeleteReplica(ctx context.Context, id string) error {
	return tx.exec(ctx, `DELETE FROM replicas WHERE id = $1`, id)
}

// ForgetReplicas deletes those not seen since a time.
func (tx *Tx) ForgetReplicas(ctx context.Context, seenSince time.Time) error {
	return tx.exec(ctx, `DELETE FROM replicas WHERE seen_at <= $1`, at(seenSince))
}
