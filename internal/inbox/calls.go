package inbox

import (
	"cmp"
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// The sizes of a page of a list.
const (
	defaultPage = 50
	largestPage = 200
)

func pageSize(asked int) int { return min(cmp.Or(max(asked, 0), defaultPage), largestPage) }

// Call returns a call that the actor may see.
func (b *Inbox) Call(ctx context.Context, a approval.Actor, id string) (approval.Call, error) {
	return b.call(ctx, b.policy.Snapshot(), a, b.db.Call, id)
}

type readCall func(ctx context.Context, id string) (approval.Call, error)

func (b *Inbox) call(ctx context.Context, p *policy.Snapshot, a approval.Actor, read readCall, id string) (approval.Call, error) {
	c, err := allowed(ctx, p, a, authz.See, read, id)
	if err != nil {
		return c, err
	}
	shown, err := b.shown(ctx, p, a, []approval.Call{c})
	return shown[0], err
}

// allowed returns a call as it is stored, if the actor may do that with it.
func allowed(ctx context.Context, p *policy.Snapshot, a approval.Actor, act authz.Act, read readCall, id string) (approval.Call, error) {
	c, err := read(ctx, approval.Name(id))
	if err != nil {
		return approval.Call{}, store.Missing(err, "call")
	}
	if _, err := p.Roles.Check(a, act, c); err != nil {
		return approval.Call{}, err
	}
	return c, nil
}

// Brief is Call for a list.
func (b *Inbox) Brief(ctx context.Context, a approval.Actor, id string) (approval.Call, error) {
	return b.call(ctx, b.policy.Snapshot(), a, b.db.Brief, id)
}

// WaitCall returns a call once it has a result or can be claimed, or as
// it is when the time is up or ctx ends.
func (b *Inbox) WaitCall(ctx context.Context, a approval.Actor, id string, limit time.Duration) (approval.Call, error) {
	return b.waitUntil(ctx, a, id, limit, func(c approval.Call) bool { return c.Outcome.Answered() || c.External && c.Ready() })
}

// WaitFinal is WaitCall for the end of an accepted call.
func (b *Inbox) WaitFinal(ctx context.Context, a approval.Actor, id string, limit time.Duration) (approval.Call, error) {
	return b.waitUntil(ctx, a, id, limit, func(c approval.Call) bool { return c.Outcome.Final() })
}

func (b *Inbox) waitUntil(ctx context.Context, a approval.Actor, id string, limit time.Duration, done func(approval.Call) bool) (approval.Call, error) {
	return live.Wait(ctx, b.db.Hub, live.Call(id), limit, func(ctx context.Context) (approval.Call, bool, error) {
		c, err := b.Call(ctx, a, id)
		return c, done(c), err
	})
}

// Briefs returns one page of the calls that the actor may see, for a list that shows little of each.
func (b *Inbox) Briefs(ctx context.Context, a approval.Actor, f approval.CallFilter) (approval.CallPage, error) {
	return b.briefs(ctx, b.policy.Snapshot(), a, f)
}

func (b *Inbox) briefs(ctx context.Context, p *policy.Snapshot, a approval.Actor, f approval.CallFilter) (approval.CallPage, error) {
	page, err := b.db.Briefs(ctx, p.Roles.Filter(a, f.View), tidy(f))
	if err != nil {
		return page, err
	}
	page.Calls, err = b.shown(ctx, p, a, page.Calls)
	return page, err
}

// StreamedCalls is a page of calls that have not been read yet.
type StreamedCalls struct {
	Calls Stream[approval.Call]
	Next  string // empty on the last page
}

// StreamCalls is Briefs with the whole calls. It leaves out a call that, by the
// time it is read, has another decision or outcome than the filter asks for.
func (b *Inbox) StreamCalls(ctx context.Context, a approval.Actor, f approval.CallFilter) (StreamedCalls, error) {
	p := b.policy.Snapshot()
	stubs, next, err := b.db.CallStubs(ctx, p.Roles.Filter(a, f.View), tidy(f))
	stillListed := func(c approval.Call) bool {
		fits := cmp.Or(f.Decision, c.Decision) == c.Decision && cmp.Or(f.Outcome, c.Outcome) == c.Outcome
		return fits && p.Roles.May(a, authz.See, c)
	}
	return StreamedCalls{only(b.streamCalls(ctx, p, a, stubs, b.db.CallsOf), stillListed), next}, err
}

// CountCalls counts what Briefs would list, but no further than f.Limit.
func (b *Inbox) CountCalls(ctx context.Context, a approval.Actor, f approval.CallFilter) (int, error) {
	return b.db.CountCalls(ctx, b.policy.Snapshot().Roles.Filter(a, f.View), tidy(f))
}

// CallStamps tells cheaply what Briefs would list, and which of those have changed.
func (b *Inbox) CallStamps(ctx context.Context, a approval.Actor, f approval.CallFilter) (approval.StampPage, error) {
	return b.db.CallStamps(ctx, b.policy.Snapshot().Roles.Filter(a, f.View), tidy(f), b.db.Now())
}

func tidy(f approval.CallFilter) approval.CallFilter {
	f.Limit, f.Requester = pageSize(f.Limit), approval.PersonID(f.Requester)
	f.Team = approval.TeamName(f.Team)
	return f
}
