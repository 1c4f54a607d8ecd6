package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"countersign/internal/approval"
	"countersign/internal/apptest"
)

//go:embed floods.yaml
var floodsConfig []byte

// flood is what one customer can do within every default limit.
type flood struct {
	name string
	send func(*flooder, context.Context) error
}

// floodGroup shares a database, since a flood may read what an earlier one left.
type floodGroup struct {
	name   string
	floods []flood
}

func floodGroups() []floodGroup {
	return []floodGroup{
		{"zeros", []flood{
			{"100 allowed calls of 250 KiB of zeros", (*flooder).allowedCalls},
		}},
		{"arguments", []flood{
			{"100 calls of 250 KiB of zeros through the gateway", (*flooder).gatewayCalls},
			{"100 held calls of other numbers, objects or keys", (*flooder).heldCalls},
		}},
		{"steps", []flood{
			{"100 runs, each with a call of 250 KiB of zeros", (*flooder).smallSteps},
			{"2 runs, each with 50 such calls held in one step", (*flooder).largeSteps},
		}},
		{"bodies", []flood{
			{"200 bodies of 1 MiB", (*flooder).apiBodies},
			{"the same through the gateway", (*flooder).gatewayBodies},
			{"500 unfinished bodies of 1 MiB", (*flooder).unfinishedBodies},
		}},
		{"forms", []flood{
			{"1,000 unfinished sign-in forms of 16 KiB, and of 1 MiB", (*flooder).unfinishedForms},
		}},
		{"lists", []flood{
			{"200 calls with results of 1 MiB", (*flooder).largeResults},
			{"4 lists of them", (*flooder).lists},
			{"300 unread lists of them", (*flooder).unreadLists},
			{"300 unread views of one of them", (*flooder).unreadCalls},
		}},
		{"run", []flood{
			{"a run with 64 results of 1 MiB", (*flooder).largeRun},
			{"300 unread views of that run", (*flooder).unreadRuns},
		}},
		{"chat", []flood{
			{"100 messages of 64 KiB", (*flooder).longChat},
			{"300 unread views of that conversation in the API", (*flooder).unreadConversations},
			{"300 unread views of that chat page", (*flooder).unreadChatPages},
			{"300 unread event streams of that page", (*flooder).unreadChatEvents},
		}},
	}
}

func (b *bench) floods(ctx context.Context) error {
	for _, db := range b.On {
		for _, group := range floodGroups() {
			if !slices.Contains(b.Flood, group.name) {
				continue
			}
			g, err := b.startConfigured(ctx, floodsConfig, db, "")
			if err != nil {
				return err
			}
			if err := errors.Join(g.withstand(ctx, group.floods), g.Kill()); err != nil {
				return fmt.Errorf("%s: %w", db, err)
			}
		}
	}
	return nil
}

// withstand gives each flood a new process, so that the peak of memory is its own.
func (g *gate) withstand(ctx context.Context, floods []flood) error {
	f, err := g.newFlooder(ctx)
	if err != nil {
		return err
	}
	for _, flood := range floods {
		if err := g.restart(ctx, func() error { f.hangUp(); return nil }); err != nil {
			return err
		}
		start := time.Now()
		approvals, err := g.approvalsDuring(ctx, func() error { return flood.send(f, ctx) })
		if err != nil {
			return fmt.Errorf("%s: %w", flood.name, err)
		}
		peak, err := peakMemory(g.Server)
		if err != nil {
			return err
		}
		fmt.Printf("  %-9s %-55s %5d MB, worst approval %5d ms (of %d, in %.0f s)\n",
			g.database, flood.name, peak, slices.Max(approvals).Milliseconds(), len(approvals), time.Since(start).Seconds())
	}
	f.hangUp()
	return nil
}

// approvalsDuring times other people's approvals while work goes on. The calls are
// proposed beforehand, or a stall could pass while the probe was only proposing.
func (g *gate) approvalsDuring(ctx context.Context, work func() error) ([]time.Duration, error) {
	const ready = 8
	held := make(chan approval.Call, ready)
	working, done := context.WithCancel(ctx)
	defer done()
	var took []time.Duration
	var all errgroup.Group
	turn := 0 // of the users, so that none reaches a limit
	propose := func() error {
		turn++
		call, err := g.customers[turn%clients].Propose(ctx, apptest.NewCall{Agent: "billing", Tool: "issue_refund", Arguments: approval.Arguments(refundOf("probe"))})
		select {
		case held <- call:
		case <-working.Done():
		}
		return err
	}
	for range ready {
		if err := propose(); err != nil {
			return nil, err
		}
	}
	all.Go(func() (err error) {
		defer close(held)
		for err == nil && working.Err() == nil {
			err = propose()
		}
		return err
	})
	all.Go(func() error {
		return probe(working, &took, func() (time.Duration, error) {
			call, start := <-held, time.Now()
			if call.ID == "" {
				return 0, nil // the work is over
			}
			_, err := g.managers[len(took)%clients].Decide(ctx, call.ID, apptest.Approve())
			return time.Since(start), err
		})
	})
	err := work()
	done()
	return took, errors.Join(err, all.Wait())
}
