// Package inbox is the authorized reads: lists, counts, and a call, run or
// conversation with its context, each as far as the reader may see it.
package inbox

import (
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Inbox changes nothing. It is safe for concurrent use.
type Inbox struct {
	policy *policy.Current
	db     *store.DB
}

// New returns the reads of a database.
func New(current *policy.Current, db *store.DB) *Inbox { return &Inbox{current, db} }

// Now is the gate's time, by which what it returns begins and ends.
func (b *Inbox) Now() time.Time { return b.db.Now() }

// Stops returns the stops in force. Only staff are told of them.
func (b *Inbox) Stops(ctx context.Context, a approval.Actor) ([]approval.Stop, error) {
	roles := b.policy.Snapshot().Roles
	if !roles.MayStopAny(a.Roles) && !roles.Reviews(a) && !roles.Audits(a) {
		return nil, nil
	}
	return b.db.Stops(ctx)
}
