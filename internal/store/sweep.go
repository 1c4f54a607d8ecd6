package store

import (
	"context"
)

const (
	sweepBatch = 1000 // keeps a transaction short, since on SQLite it holds the writer
	// keepLoans outlasts every retry of the notifications of a loan. The log keeps it for ever.
	keepLoans = 30 * day
)

// Sweep deletes the rows that have no use any more: expired sign-ins, links and chat sessions,
// what requesters cost on earlier days, and loans that ended long ago.
func (db *DB) Sweep(ctx context.Context) error {
	now := db.Now()
	for _, spent := range []struct {
		table, key, where string
		limit             int64
	}{
		{"chat_sessions", "sha256", "expires_at <= $1", now.UnixMicro()},
		{"sessions", "sha256", "expires_at <= $1", now.UnixMicro()},
		{"links", "sha256", "expires_at <= $1", now.UnixMicro()},
		{"requester_costs", "requester, agent", "day < $1", dayOf(now)},
		{"loans", "id", "coalesce(ended_at, ends_at) < $1", now.Add(-keepLoans).UnixMicro()},
	} {
		// The condition is repeated for a row that changes meanwhile, as a cost does when its requester returns.
		statement := `DELETE FROM ` + spent.table + ` WHERE ` + spent.where + ` AND (` + spent.key + `) IN (
			SELECT ` + spent.key + ` FROM ` + spent.table + ` WHERE ` + spent.where + ` LIMIT $2)`
		if _, err := db.deleteInBatches(ctx, statement, spent.limit); err != nil {
			return err
		}
	}
	return nil
}

// deleteInBatches repeats a statement whose last argument is its limit, and returns how many rows went.
func (db *DB) deleteInBatches(ctx context.Context, statement string, args ...any) (total int, err error) {
	args = append(args, sweepBatch)
	for deleted := int64(sweepBatch); deleted == sweepBatch; total += int(deleted) {
		err := db.Tx(ctx, func(tx *Tx) (err error) {
			deleted, err = tx.affect(ctx, statement, args...)
			return err
		})
		if err != nil {
			return total, err
		}
	}
	return total, nil
}
