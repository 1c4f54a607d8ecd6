package audit

import (
	"context"

	"countersign/internal/store"
)

// SignErasure lets a test do what only the holder of the key can.
func (l *Log) SignErasure(ctx context.Context, events []int64) (signature string, err error) {
	err = l.db.Tx(ctx, func(tx *store.Tx) (err error) {
		signature, err = l.signErasure(ctx, tx, events)
		return err
	})
	return signature, err
}

// Run is what the job does.
func (r *Retention) Run(ctx context.Context) error { return r.run(ctx) }
