package inbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/policy"
	"countersign/internal/store"
)

const recentCalls = 5

// Inspection is a call with all that a person needs in order to decide it. The other calls are briefs.
type Inspection struct {
	Call       approval.Call
	Staff      bool  // the reader sees facts, totals and notes
	CanDecide  bool  // they may reject it; and approve or edit, unless Obstacle says otherwise
	Obstacle   error // why a pending call cannot be decided or approved by them; an *approval.Error
	CanSettle  bool
	CanCorrect bool
	CanComment bool
	For        string             // the lender, if they review it by a loan
	Offer      *Offer             // if they may approve it with a standing approval
	Standing   *approval.Standing // that let it through or was given with it, if they may open that
	Siblings   []approval.Call    // the other calls of its step
	HiddenWait bool               // a call of its step that is not among those is pending
	InTotal    []approval.Call    // the latest other calls of its total that the reader may see
	Recent     []approval.Call    // the requester's other recent calls that the reader may see
}

// Offer is a standing approval that could be given with a call, up to that call's amount.
type Offer struct {
	approval.Standing
	Longest time.Duration
}

// Inspect returns a call that the actor may see, with its surroundings.
func (b *Inbox) Inspect(ctx context.Context, a approval.Actor, id string) (Inspection, error) {
	p := b.policy.Snapshot()
	stored, err := allowed(ctx, p, a, authz.See, b.db.Call, id)
	if err != nil {
		return Inspection{}, err
	}
	in, err := b.inspection(ctx, p, a, stored)
	if err != nil {
		return Inspection{}, err
	}
	c := in.Call
	if in.Standing, err = b.standingOf(ctx, p, a, c); err != nil {
		return Inspection{}, err
	}
	isThis := func(other approval.Call) bool { return other.ID == c.ID }
	recent, err := b.briefs(ctx, p, a, approval.CallFilter{Requester: c.Requester, Limit: recentCalls + 1})
	if err != nil {
		return Inspection{}, err
	}
	in.Recent = slices.DeleteFunc(recent.Calls, isThis)
	in.Recent = in.Recent[:min(len(in.Recent), recentCalls)]
	if in.InTotal, err = b.callsOfTotal(ctx, p, a, c.Total); err != nil || c.ConversationID == "" {
		return in, err
	}
	step, err := b.db.StepBriefs(ctx, c.ConversationID, c.Step, c.Step)
	if err != nil {
		return Inspection{}, err
	}
	step = slices.DeleteFunc(step, isThis)
	in.Siblings, err = b.shown(ctx, p, a, step)
	in.HiddenWait = approval.AnyDecided(step, approval.Pending) && !approval.AnyDecided(in.Siblings, approval.Pending)
	return in, err
}

// inspection returns a stored call as the actor may see it, and what they can do with it.
func (b *Inbox) inspection(ctx context.Context, p *policy.Snapshot, a approval.Actor, c approval.Call) (Inspection, error) {
	shown, err := b.shown(ctx, p, a, []approval.Call{withRequest(p, c)})
	if err != nil {
		return Inspection{}, err
	}
	in := Inspection{Call: shown[0], Staff: p.Roles.May(a, authz.Oversee, c)}
	grant, refusal := p.Roles.Check(a, authz.Review, c)
	reviews := refusal == nil
	in.For, in.CanSettle = grant.For, reviews && c.Outcome.Unsettled()
	in.CanCorrect = reviews && c.Outcome.Conclusive() && c.Requester != approval.Erased
	if c.Decision != approval.Pending {
		return in, nil
	}
	in.CanComment = (reviews || c.OwnedBy(a)) && !c.Overdue(b.db.Now())
	switch in.CanDecide, in.Obstacle = b.obstacle(ctx, p, a, c); {
	case in.Obstacle == nil:
		in.Offer = offer(p, a, c, b.db.Now())
	case approval.CodeOf(in.Obstacle) == "":
		return Inspection{}, in.Obstacle
	}
	return in, nil
}

func offer(p *policy.Snapshot, a approval.Actor, c approval.Call, now time.Time) *Offer {
	s, longest, err := p.Rules.Standing(c)
	if err != nil || !p.Roles.MayGive(a, s) || p.Rules.Evaluate(c, nil).Failed {
		return nil
	}
	s.By, s.GivenAt = a.Email, now
	return &Offer{s, longest}
}

// withRequest gives a call of the first release, which stored none, the request that it will be sent as.
func withRequest(p *policy.Snapshot, c approval.Call) approval.Call {
	if tool, err := p.ToolOf(c); err == nil && c.Request == nil && c.Outcome == approval.Waiting {
		if prepared, err := tool.PrepareAgain(c); err == nil { // a refusal is shown as the obstacle
			c.Request = prepared.Request
		}
	}
	return c
}

func (b *Inbox) obstacle(ctx context.Context, p *policy.Snapshot, a approval.Actor, c approval.Call) (canDecide bool, err error) {
	grant, err := p.Roles.Check(a, authz.Decide, c)
	if err = cmp.Or(err, a.Require(approval.ScopeDecide)); err != nil {
		return false, err
	}
	if err := c.StillOpen(c.Revision, b.db.Now()); err != nil {
		return false, err
	}
	tool, err := p.ToolOf(c)
	if err == nil {
		_, err = tool.PrepareAgain(c)
	}
	if err != nil {
		return true, err
	}
	stops, err := b.db.Stops(ctx)
	if err == nil {
		err = approval.Stopped(stops, c)
	}
	if err != nil {
		return true, err
	}
	return true, c.CountsOnce(a.ID(), grant.For)
}

func (b *Inbox) callsOfTotal(ctx context.Context, p *policy.Snapshot, a approval.Actor, total *approval.Total) ([]approval.Call, error) {
	if total == nil {
		return nil, nil
	}
	var calls []approval.Call
	for _, id := range total.Calls {
		switch c, err := b.db.Brief(ctx, id); {
		case err == nil && p.Roles.May(a, authz.See, c): // it may have just been edited
			calls = append(calls, p.Roles.Shown(a, c))
		case err != nil && !errors.Is(err, store.ErrNotFound):
			return nil, err
		}
	}
	return calls, nil
}
