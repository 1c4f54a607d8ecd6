package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"countersign/internal/approval"
	"countersign/internal/apptest"
)

const (
	crowdSize = 1000
	slowModel = 2 * time.Second
	idleTime  = 20 * time.Second
)

// crowd has many conversations at once with a slow model: first plain
// questions, then cycles, which each ask it twice.
func (b *bench) crowd(ctx context.Context, g *gate) error {
	b.shop.thinking.Store(int64(slowModel))
	defer b.shop.thinking.Store(0)
	if err := g.timeCrowd(ctx, "questions", func(client int) error { return g.ask(ctx, client) }); err != nil {
		return err
	}
	err := g.timeCrowd(ctx, "cycles", func(client int) error {
		_, err := b.cycle(ctx, g, client, "")
		return err
	})
	return errors.Join(err, b.shop.closeLedger(crowdSize))
}

func (g *gate) ask(ctx context.Context, client int) error {
	run, err := g.customers[client].Waiting().Send(ctx, apptest.NewRun{Agent: "support", Message: question})
	if err == nil && run.Text != answer {
		err = fmt.Errorf("the run is %s, and its answer %q", run.Status, run.Text)
	}
	return err
}

// timeCrowd starts all conversations at once. Beside them, other calls are decided and expire.
func (g *gate) timeCrowd(ctx context.Context, of string, converse func(client int) error) error {
	var crowd, probes errgroup.Group
	var decisions, expiries []time.Duration
	crowded, dispersed := context.WithCancel(ctx)
	defer dispersed()
	probes.Go(func() error {
		return probe(crowded, &decisions, func() (time.Duration, error) { return g.timeDecision(ctx) })
	})
	probes.Go(func() error {
		return probe(crowded, &expiries, func() (time.Duration, error) { return g.timeExpiry(ctx) })
	})

	start := time.Now()
	for i := range crowdSize {
		crowd.Go(func() error { return converse(i % clients) })
	}
	err := crowd.Wait()
	took := time.Since(start)
	dispersed()
	if err := errors.Join(err, probes.Wait()); err != nil {
		return err
	}
	report(g.database, "%d %s answered in %.1f s; meanwhile a decision took %s (worst %s), and expiry was at worst %s late",
		crowdSize, of, took.Seconds(), ms(percentile(decisions, 50)), ms(slices.Max(decisions)), ms(slices.Max(expiries)))
	return nil
}

// probe takes a measure ten times a second at most, until ctx ends.
func probe(ctx context.Context, into *[]time.Duration, measure func() (time.Duration, error)) error {
	for ctx.Err() == nil {
		d, err := measure()
		if err != nil {
			return err
		}
		*into = append(*into, d)
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}

func (g *gate) timeDecision(ctx context.Context) (time.Duration, error) {
	call, err := g.propose(ctx, "issue_refund", refundOf("probe"))
	if err != nil {
		return 0, err
	}
	start := time.Now()
	_, err = g.managers[0].Decide(ctx, call.ID, apptest.Reject("Only a probe."))
	return time.Since(start), err
}

func (g *gate) timeExpiry(ctx context.Context) (time.Duration, error) {
	call, err := g.propose(ctx, "lapse", "{}")
	if err != nil {
		return 0, err
	}
	if call, err = g.customers[0].Waiting().Call(ctx, call.ID); err == nil && call.Decision != approval.Expired {
		err = fmt.Errorf("the call is %s, not expired", call.Decision)
	}
	return call.DecidedAt.Sub(call.ExpiresAt), err
}

func (b *bench) idle(ctx context.Context, g *gate) error {
	if _, err := b.cycle(ctx, g, 0, ""); err != nil {
		return err
	}
	cpu, err := cpuDuring(g.Server, func() error { time.Sleep(idleTime); return nil })
	report(g.database, "%.1f%% of a core", 100*cpu.Seconds()/idleTime.Seconds())
	return errors.Join(err, b.shop.closeLedger(1))
}

// recovery kills the server while the model has a request and a tool is at
// work, and times both from the kill.
func (b *bench) recovery(ctx context.Context, g *gate) error {
	b.shop.thinking.Store(int64(slowModel))
	select {
	case <-b.shop.asked: // left by an earlier measure
	default:
	}
	run, err := g.customers[0].Send(ctx, apptest.NewRun{Agent: "support", Message: b.shop.newOrder()})
	if err != nil {
		return err
	}
	<-b.shop.asked
	b.shop.thinking.Store(0)
	call, err := g.propose(ctx, "hang", "{}")
	if err != nil {
		return err
	}
	<-b.shop.asked
	killed := time.Now()
	if err := g.restart(ctx, func() error { return nil }); err != nil {
		return err
	}
	run, runErr := g.customers[0].Waiting().Run(ctx, run.ID)
	call, callErr := g.customers[0].Waiting().Call(ctx, call.ID)
	if runErr != nil || callErr != nil || run.Status != approval.RunPaused || call.Outcome != approval.Unknown {
		return errors.Join(runErr, callErr, fmt.Errorf("the run is %s and the call %s", run.Status, call.Outcome))
	}
	report(g.database, "after the kill, the run went on in %.1f s, and a call with a timeout of 2 s was unknown in %.1f s",
		run.Calls[0].RequestedAt.Sub(killed).Seconds(), call.FinishedAt.Sub(killed).Seconds())
	return nil
}
