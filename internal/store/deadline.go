package store

import (
	"context"
	"time"
)

// Every wait on the database has a deadline. The short ones are fractions of
// Options.Patience, so that a test can shorten them together.
const (
	defaultPatience = 10 * time.Second
	longStatement   = 10 * time.Minute // may read a whole table
	wholeDatabase   = 12 * time.Hour   // a migration or a backup
)

type allowanceKey struct{}

// AllowLong gives minutes to each statement under ctx, for work that grows
// with the database.
func AllowLong(ctx context.Context) context.Context { return allow(ctx, longStatement) }

func allow(ctx context.Context, d time.Duration) context.Context {
	return context.WithValue(ctx, allowanceKey{}, d)
}

// allowance returns how long a statement under ctx may take.
func allowance(ctx context.Context, usual time.Duration) time.Duration {
	if d, ok := ctx.Value(allowanceKey{}).(time.Duration); ok {
		return d
	}
	return usual
}

// Patience returns how long an ordinary statement may take.
func (db *DB) Patience() time.Duration { return db.patience }
