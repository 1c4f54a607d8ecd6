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

// shown returns the calls as the actor may see them. A pending one warns of any
// identical call that has come into doubt since it was proposed.
func (b *Inbox) shown(ctx context.Context, p *policy.Snapshot, a approval.Actor, calls []approval.Call) ([]approval.Call, error) {
	calls = p.Roles.AllShown(a, calls)
	var pending []string
	for _, c := range calls {
		if c.Decision == approval.Pending {
			pending = append(pending, c.ID)
		}
	}
	if len(pending) == 0 {
		return calls, nil
	}
	twins, err := b.db.TwinsInDoubt(ctx, pending, b.db.Now())
	for i, c := range calls {
		if twin := twins[c.ID]; twin.ID != "" {
			calls[i].Reason = approval.WithWarning(c.Reason, twin.Warning())
		}
	}
	return calls, err
}
