package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/conversation"
	"countersign/internal/demo/shop"
	"countersign/internal/engine"
	"countersign/internal/server"
)

// patience bounds each wait for the engine. It is long for the sake of busy machines.
const patience = time.Minute

// past is a server whose clock is set back.
type past struct {
	*server.Server
	shop   *shop.Shop
	behind atomic.Int64
}

// moment is something that happens in the past.
type moment struct {
	at time.Time
	do func(context.Context) error
}

// makeHistory plays the episodes on a server of their own, which no browser
// sees and which always uses the script, so that a real model costs nothing until asked.
func (d *Demo) makeHistory(ctx context.Context, opts Options) error {
	model, err := d.serveScript(0)
	if err != nil {
		return err
	}
	cfg, err := d.configure(model)
	if err != nil {
		return err
	}
	listener, err := loopback()
	if err != nil {
		return err
	}
	now := time.Now()
	p := &past{shop: d.Shop}
	p.setClock(workingHour(now, historyDays+1, 9))
	p.Server, err = server.Start(ctx, server.Options{
		Config: cfg, DataDir: d.Dir, NewModel: opts.NewModel, Now: p.now,
		Log: slog.New(slog.DiscardHandler), // the failures in the history are meant
	}, listener)
	if err != nil {
		return err
	}
	return errors.Join(p.play(ctx, now), p.Stop())
}

func (p *past) now() time.Time       { return time.Now().Add(-time.Duration(p.behind.Load())) }
func (p *past) setClock(t time.Time) { p.behind.Store(int64(time.Since(t))) }

func (p *past) play(ctx context.Context, now time.Time) error {
	for _, user := range users() {
		if err := p.Accounts.AddUser(ctx, account.CommandLine(), user); err != nil {
			return err
		}
	}
	moments := []moment{{usAway(now), func(ctx context.Context) error {
		_, err := p.Engine.Lend(ctx, actor(usManager), engine.NewLoan{To: euManager, Until: usAway(now).AddDate(0, 0, 14)})
		return err
	}}}
	for _, e := range slices.Concat(routine(now), decided(now), regional(now), waiting(now)) {
		moments = append(moments, p.momentsOf(e)...)
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return a.at.Compare(b.at) })
	for _, m := range moments {
		if err := p.Audit.Seal(ctx); err != nil { // before the clock jumps, or the events would look backdated
			return err
		}
		p.setClock(m.at)
		if err := m.do(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *past) momentsOf(e episode) []moment {
	var call approval.Call
	moments := []moment{{e.at, func(ctx context.Context) (err error) {
		call, err = p.request(ctx, e)
		return err
	}}}
	after := func(minutes float64, do func(context.Context) error) {
		moments = append(moments, moment{e.at.Add(time.Duration(minutes * float64(time.Minute))), do})
	}
	for _, r := range e.reviews {
		after(r.minutes, func(ctx context.Context) error { return p.review(ctx, call, r) })
	}
	for _, c := range e.comments {
		after(c.minutes, func(ctx context.Context) error {
			_, err := p.Engine.Comment(ctx, actor(cmp.Or(c.by, call.Requester)), call.ID, c.text, "")
			return err
		})
	}
	// Jobs keep real time, so those of an escalation and a deadline do not come when they are due.
	after(0.6, func(ctx context.Context) error { return p.Engine.Attend(ctx, call.ID) })
	if e.expires {
		moments = append(moments, moment{e.at.Add(p.Policy.Snapshot().Config.Approvals.TTL + patience), func(ctx context.Context) error {
			if err := p.Engine.Expire(ctx, call.ID); err != nil {
				return err
			}
			return p.awaitAnswer(ctx, call)
		}})
	}
	return moments
}

// request returns the episode's call once it has finished or is held.
func (p *past) request(ctx context.Context, e episode) (approval.Call, error) {
	order, _ := p.shop.Order(e.order)
	if e.tool != "" {
		call, _, err := p.Engine.Propose(ctx, actor(shopApp), engine.Proposal{
			Agent: "returns-desk", Tool: e.tool, Arguments: e.args, Context: e.text, OnBehalfOf: order.Owner,
		})
		if err != nil || call.Held() {
			return call, err
		}
		return p.Inbox.WaitCall(ctx, actor(shopApp), call.ID, patience)
	}
	run, err := p.Conversations.Send(ctx, actor(order.Owner), conversation.Message{Agent: "support", Text: e.text})
	if err != nil {
		return approval.Call{}, err
	}
	if run, err = p.Inbox.WaitRun(ctx, actor(order.Owner), run.ID, patience); err != nil {
		return approval.Call{}, err
	}
	if len(run.Calls) != 1 {
		return approval.Call{}, fmt.Errorf("%q led to %d calls in a %s run %s", e.text, len(run.Calls), run.Status, run.Error)
	}
	return run.Calls[0], nil
}

func (p *past) review(ctx context.Context, call approval.Call, r review) error {
	reviewer, err := engine.WithLoans(ctx, p.DB.Queries, p.Policy.Snapshot(), actor(cmp.Or(r.by, call.Requester)), p.now())
	if err != nil {
		return err
	}
	if _, err := p.Engine.Decide(ctx, reviewer, call.ID, r.NewReview); err != nil {
		return err
	}
	return p.awaitAnswer(ctx, call)
}

// awaitAnswer waits for the continuation of the call's run, if it has one, before the clock moves on.
func (p *past) awaitAnswer(ctx context.Context, call approval.Call) error {
	run, err := p.Inbox.Run(ctx, actor(call.Requester), call.RunID)
	if err == nil && run.ContinuedBy != "" {
		_, err = p.Inbox.WaitRun(ctx, actor(call.Requester), run.ContinuedBy, patience)
	}
	return err
}

// actor returns a sample user as a browser session would.
func actor(email string) approval.Actor {
	a := approval.Actor{Email: email, Scopes: approval.Scopes(), Channel: approval.ChannelPage}
	for _, user := range users() {
		if user.Email == email {
			a.Name, a.Roles = user.Name, user.Roles
		}
	}
	return a
}
