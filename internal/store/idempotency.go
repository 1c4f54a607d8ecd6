package store

import "context"

// Remembered is the request that first used an idempotency key.
type Remembered struct {
	RequestSHA256 string `db:"request_sha256"`
	RecordID      string `db:"record_id"`
}

// Remembered returns what a key was used for.
func (q Queries) Remembered(ctx context.Context, key string) (Remembered, error) {
	var r Remembered
	err := q.get(ctx, &r, `SELECT request_sha256, record_id FROM idempotency_keys WHERE key = $1`, key)
	return r, err
}

// Remember records what a key was used for.
func (tx *Tx) Remember(ctx context.Context, key string, r Remembered) error {
	return tx.exec(ctx, `INSERT INTO idempotency_keys (key, request_sha256, record_id) VALUES ($1, $2, $3)`,
		key, r.RequestSHA256, r.RecordID)
}
