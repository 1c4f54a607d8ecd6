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
	"countersign/internal/turn"
)

// bulkyRun is the size from which few requests at a time may hold a whole run.
const bulkyRun = 1 << 20

// StreamedRun is a run whose calls have not been read yet.
type StreamedRun struct {
	Head           approval.Run // without its calls
	Calls, Pending Stream[approval.Call]
	size           int
}

// StreamRun returns a run that the actor may see.
func (b *Inbox) StreamRun(ctx context.Context, a approval.Actor, id string) (StreamedRun, error) {
	run, err := b.db.Run(ctx, approval.Name(id))
	if err != nil {
		return StreamedRun{}, store.Missing(err, "run")
	}
	return b.withCalls(ctx, a, run)
}

func (b *Inbox) withCalls(ctx context.Context, a approval.Actor, run approval.Run) (StreamedRun, error) {
	p := b.policy.Snapshot()
	stubs, err := b.db.RunCallStubs(ctx, run.ConversationID, run.ID, run.ResumedFrom)
	if err != nil {
		return StreamedRun{}, err
	}
	read := b.readOnce(stubs)
	if err := maySee(p, a, run, stream(ctx, stubs, read)); err != nil {
		return StreamedRun{}, err
	}
	return b.streamed(ctx, p, a, run, stubs, read), nil
}

// maySee lets a reviewer see a run with a call in their charge, and its continuation.
// The calls are those of the run and of the one that it continues.
func maySee(p *policy.Snapshot, a approval.Actor, run approval.Run, calls Stream[approval.Call]) error {
	if run.OwnedBy(a) || p.Roles.Audits(a) {
		return nil
	}
	for c, err := range calls {
		if err != nil || p.Roles.May(a, authz.Oversee, c) {
			return err
		}
	}
	return approval.ErrNoSuch("run")
}

// streamed picks from the stubs the calls that the run proposed or, as a continuation, took over.
func (b *Inbox) streamed(ctx context.Context, p *policy.Snapshot, a approval.Actor, run approval.Run, stubs []store.Stub, read callReader) StreamedRun {
	var own []store.Stub
	for _, s := range stubs {
		if s.IsCallOf(run) {
			own = append(own, s)
		}
	}
	calls := b.streamCalls(ctx, p, a, own, read)
	pending := only(calls, func(c approval.Call) bool { return c.Decision == approval.Pending })
	if !slices.ContainsFunc(own, func(s store.Stub) bool { return s.Pending }) {
		pending = approval.Each[approval.Call](nil) // spares reading them twice
	}
	return StreamedRun{run, calls, pending, sizeOf(own)}
}

// WaitStreamedRun returns a run once it is no longer at work, or as it is when
// the time is up or ctx ends.
func (b *Inbox) WaitStreamedRun(ctx context.Context, a approval.Actor, id string, limit time.Duration) (StreamedRun, error) {
	run, err := b.StreamRun(context.WithoutCancel(ctx), a, id)
	if err != nil || limit == 0 || !run.Head.Status.AtWork() {
		return run, err
	}
	return b.AwaitRun(ctx, a, run.Head, limit)
}

// AwaitRun is WaitStreamedRun for a run that the actor has just seen at work.
func (b *Inbox) AwaitRun(ctx context.Context, a approval.Actor, seen approval.Run, limit time.Duration) (StreamedRun, error) {
	ctx = store.Urgent(ctx) // it reads in one of the actor's turns, which their next decision needs
	run, err := live.Wait(ctx, b.db.Hub, live.Run(seen.ID), limit, func(ctx context.Context) (approval.Run, bool, error) {
		run, err := b.db.Run(ctx, seen.ID)
		return run, !run.Status.AtWork(), err
	})
	if err != nil {
		return StreamedRun{}, store.Missing(err, "run")
	}
	return b.withCalls(context.WithoutCancel(ctx), a, run)
}

// Run is StreamRun with all the calls in memory.
func (b *Inbox) Run(ctx context.Context, a approval.Actor, id string) (approval.Run, error) {
	run, err := b.StreamRun(ctx, a, id)
	if err != nil {
		return approval.Run{}, err
	}
	return run.whole(ctx)
}

// WaitRun is WaitStreamedRun with all the calls in memory.
func (b *Inbox) WaitRun(ctx context.Context, a approval.Actor, id string, limit time.Duration) (approval.Run, error) {
	run, err := b.WaitStreamedRun(ctx, a, id, limit)
	if err != nil {
		return approval.Run{}, err
	}
	return run.whole(ctx)
}

func (r StreamedRun) whole(ctx context.Context) (approval.Run, error) {
	if r.size > bulkyRun {
		if err := turn.ReserveBulk(ctx); err != nil {
			return approval.Run{}, err
		}
	}
	run := r.Head
	for c, err := range r.Calls {
		if err != nil {
			return approval.Run{}, err
		}
		run.Calls = append(run.Calls, c)
	}
	return run, nil
}
