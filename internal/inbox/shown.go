package inbox

import (
	"context"
	"errors"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Shown returns the calls as the actor may see them. Their totals name only calls that the actor may open.
func Shown(ctx context.Context, q store.Queries, p *policy.Snapshot, a approval.Actor, calls []approval.Call) ([]approval.Call, error) {
	calls = p.Roles.AllShown(a, calls)
	var named []string
	for _, c := range calls {
		if c.Total != nil {
			named = append(named, c.Total.Calls...)
		}
	}
	if len(named) == 0 || p.Roles.Audits(a) {
		return calls, nil
	}
	slices.Sort(named)
	open := map[string]bool{}
	err := q.VisitCalls(ctx, slices.Compact(named), func(c approval.Call) { open[c.ID] = p.Roles.May(a, authz.See, c) })
	for i, c := range calls {
		if c.Total != nil {
			calls[i].Total = c.Total.Naming(open)
		}
	}
	return calls, err
}

// shown is WarnOfTwins and Shown.
func (b *Inbox) shown(ctx context.Context, p *policy.Snapshot, a approval.Actor, calls []approval.Call) ([]approval.Call, error) {
	calls, warnErr := WarnOfTwins(ctx, b.db, slices.Clone(calls)...)
	calls, err := Shown(ctx, b.db.Queries, p, a, calls)
	return calls, errors.Join(warnErr, err)
}

// WarnOfTwins has each pending call warn of any identical call that has come into doubt since it was proposed.
func WarnOfTwins(ctx context.Context, db *store.DB, calls ...approval.Call) ([]approval.Call, error) {
	var pending []string
	for _, c := range calls {
		if c.Decision == approval.Pending {
			pending = append(pending, c.ID)
		}
	}
	if len(pending) == 0 {
		return calls, nil
	}
	twins, err := db.TwinsInDoubt(ctx, pending, db.Now())
	for i, c := range calls {
		if twin := twins[c.ID]; twin.ID != "" {
			calls[i].Reason = approval.WithWarning(c.Reason, twin.Warning())
		}
	}
	return calls, err
}
