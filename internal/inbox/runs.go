package inbox

import (
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Run returns a run that the actor may see, with its calls.
func (b *Inbox) Run(ctx context.Context, a approval.Actor, id string) (approval.Run, error) {
	p := b.policy.Snapshot()
	run, err := b.runWithCalls(ctx, approval.Name(id))
	if err == nil {
		err = b.maySee(ctx, p, a, run)
	}
	if err != nil {
		return approval.Run{}, err
	}
	run.Calls, err = b.shown(ctx, p, a, run.Calls)
	return run, err
}

// maySee lets a reviewer see a run with a call in their charge, and its continuation.
func (b *Inbox) maySee(ctx context.Context, p *policy.Snapshot, a approval.Actor, run approval.Run) error {
	overseen := func(c approval.Call) bool { return p.Roles.May(a, authz.Oversee, c) }
	if run.BelongsTo(a.Email) || p.Roles.Audits(a) || slices.ContainsFunc(run.Calls, overseen) {
		return nil
	}
	if run.ResumedFrom != "" {
		if paused, err := b.runWithCalls(ctx, run.ResumedFrom); err != nil || slices.ContainsFunc(paused.Calls, overseen) {
			return err
		}
	}
	return approval.ErrNoSuch("run")
}

func (b *Inbox) runWithCalls(ctx context.Context, id string) (approval.Run, error) {
	run, err := b.db.Run(ctx, id)
	if err != nil {
		return run, store.Missing(err, "run")
	}
	run.Calls, err = b.db.RunCalls(ctx, run)
	return run, err
}

// WaitRun returns a run once it is no longer at work, or as it is when the
// time is up or ctx ends.
func (b *Inbox) WaitRun(ctx context.Context, a approval.Actor, id string, limit time.Duration) (approval.Run, error) {
	return live.Wait(ctx, b.db.Hub, live.Run(id), limit, func(ctx context.Context) (approval.Run, bool, error) {
		run, err := b.Run(ctx, a, id)
		return run, !run.Status.AtWork(), err
	})
}
