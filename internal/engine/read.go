package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/live"
	"countersign/internal/store"
)

// The sizes of a page of calls.
const (
	defaultPage = 50
	largestPage = 200
)

// pollInterval bounds the delay when a wake-up from another server is lost.
const pollInterval = 2 * time.Second

// Call returns a call that the actor may see.
func (e *Engine) Call(ctx context.Context, a approval.Actor, id string) (approval.Call, error) {
	c, err := e.db.Call(ctx, name(id))
	switch {
	case err != nil:
		return approval.Call{}, missing(err, "call")
	case e.oversees(a, c):
		return c, nil
	case c.BelongsTo(a.Email):
		return c.ForRequester(), nil
	}
	return approval.Call{}, notFound("call")
}

// Calls returns one page of the calls that the actor may see.
func (e *Engine) Calls(ctx context.Context, a approval.Actor, f approval.CallFilter) (approval.CallPage, error) {
	page, err := e.db.Calls(ctx, e.readerOf(a, f.View), tidy(f))
	page.Calls = e.allShown(a, page.Calls)
	return page, err
}

// CountCalls counts what Calls would list, but no further than f.Limit.
func (e *Engine) CountCalls(ctx context.Context, a approval.Actor, f approval.CallFilter) (int, error) {
	return e.db.CountCalls(ctx, e.readerOf(a, f.View), tidy(f))
}

func tidy(f approval.CallFilter) approval.CallFilter {
	f.Limit, f.Requester = min(cmp.Or(max(f.Limit, 0), defaultPage), largestPage), approval.PersonID(f.Requester)
	return f
}

func (e *Engine) readerOf(a approval.Actor, view approval.View) store.Reader {
	r := store.Reader{Email: a.Email, All: view == approval.ViewAll && e.audits(a)}
	if a.Has(approval.ScopeDecide) {
		r.Reviews, r.Authority = true, e.policy.Authority(a.Roles)
	}
	return r
}

// Run returns a run that the actor may see, with its calls.
func (e *Engine) Run(ctx context.Context, a approval.Actor, id string) (approval.Run, error) {
	run, err := e.visibleRun(ctx, a, id)
	run.Calls = e.allShown(a, run.Calls)
	return run, err
}

// visibleRun is Run without hiding what is for staff.
func (e *Engine) visibleRun(ctx context.Context, a approval.Actor, id string) (approval.Run, error) {
	run, err := e.runWithCalls(ctx, name(id))
	if err != nil || run.BelongsTo(a.Email) || e.overseesAny(a, run.Calls) || e.audits(a) {
		return run, err
	}
	if run.ResumedFrom != "" {
		if paused, err := e.runWithCalls(ctx, run.ResumedFrom); err != nil || e.overseesAny(a, paused.Calls) {
			return run, err
		}
	}
	return approval.Run{}, notFound("run")
}

func (e *Engine) runWithCalls(ctx context.Context, id string) (approval.Run, error) {
	run, err := e.db.Run(ctx, id)
	if err != nil {
		return run, missing(err, "run")
	}
	run.Calls, err = e.db.RunCalls(ctx, run)
	return run, err
}

// WaitRun returns a run once it is no longer at work, or as it is when the
// time is up or ctx ends.
func (e *Engine) WaitRun(ctx context.Context, a approval.Actor, id string, limit time.Duration) (approval.Run, error) {
	return wait(ctx, e.db.Hub, live.Run(id), limit, func(ctx context.Context) (approval.Run, bool, error) {
		run, err := e.Run(ctx, a, id)
		return run, !run.Status.AtWork(), err
	})
}

// WaitCall returns a call once it has a final outcome or can be claimed, or as
// it is when the time is up or ctx ends.
func (e *Engine) WaitCall(ctx context.Context, a approval.Actor, id string, limit time.Duration) (approval.Call, error) {
	return wait(ctx, e.db.Hub, live.Call(id), limit, func(ctx context.Context) (approval.Call, bool, error) {
		c, err := e.Call(ctx, a, id)
		return c, c.Outcome.Final() || c.External && c.Ready(), err
	})
}

func wait[T any](ctx context.Context, hub *live.Hub, topic live.Topic, limit time.Duration, read func(context.Context) (T, bool, error)) (T, error) {
	changed := hub.Subscribe(topic)
	defer changed.Close()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		v, done, err := read(context.WithoutCancel(ctx))
		if done || err != nil || ctx.Err() != nil {
			return v, err
		}
		select {
		case <-changed.C:
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}

// Agents returns the names of the agents that the actor may chat with.
func (e *Engine) Agents(a approval.Actor) []string {
	var names []string
	for name, agent := range e.cfg.Agents {
		if len(agent.Models) > 0 && e.policy.MayUse(a.Roles, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
