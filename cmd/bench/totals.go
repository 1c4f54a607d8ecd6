package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/bulk"
	"countersign/internal/server"
	"countersign/internal/store"
)

//go:embed flat.yaml
var flatConfig []byte

const (
	smallTotal = 100
	largeTotal = 100_000
	smallKeys  = 20 // take turns, so that the measure hardly adds to any
	proposals  = 200
)

// spread is how the calls of a large total lie.
type spread struct {
	name  string
	start time.Time
	over  time.Duration
	teams int
}

func (s spread) smallKey(i int) string { return fmt.Sprint(s.name, i%smallKeys) }

// totals times proposals under a large total, in turn with those under small ones.
func (b *bench) totals(ctx context.Context) error {
	for _, db := range b.On {
		g, err := b.startConfigured(ctx, flatConfig, db, "")
		if err != nil {
			return err
		}
		if err := errors.Join(g.timeTotals(ctx), g.Kill()); err != nil {
			return fmt.Errorf("%s: %w", db, err)
		}
	}
	return nil
}

func (g *gate) timeTotals(ctx context.Context) error {
	day := spread{"over 20 hours, of one team", time.Now().Add(-20 * time.Hour), 20 * time.Hour, 1}
	minute := spread{"in one minute, of 50 teams", time.Now().Add(-12 * time.Hour), time.Minute, bulk.Teams}
	for _, s := range []spread{day, minute} {
		if err := g.fillTotals(ctx, s); err != nil {
			return err
		}
		if err := g.compareTotals(ctx, s, s.name); err != nil {
			return err
		}
	}
	if err := errors.Join(g.burst(ctx, minute.name, "the large total"), g.burst(ctx, day.smallKey(0), "a small total")); err != nil {
		return err
	}
	within := time.Since(minute.start.Add(5 * time.Second)).Round(time.Second)
	g.yaml = bytes.Replace(g.yaml, []byte("24h"), []byte(within.String()), 1)
	if err := g.restart(ctx, func() error { return g.site.Configure(g.yaml) }); err != nil {
		return err
	}
	return g.compareTotals(ctx, minute, "as the window's edge crosses those")
}

// fillTotals copies a real call into a large total and the small ones.
func (g *gate) fillTotals(ctx context.Context, s spread) error {
	large, err := g.propose(ctx, "pay_out", refundOf(s.name))
	var small [smallKeys]approval.Call
	for i := 0; i < smallKeys && err == nil; i++ {
		small[i], err = g.propose(ctx, "pay_out", refundOf(s.smallKey(i)))
	}
	if err != nil {
		return err
	}
	lastHour := spread{start: time.Now().Add(-time.Hour), over: time.Hour, teams: s.teams}
	fill := func(core *server.Core) error {
		err := copyCall(ctx, core.DB, large.ID, largeTotal, s)
		for _, call := range small {
			err = errors.Join(err, copyCall(ctx, core.DB, call.ID, smallTotal, lastHour))
		}
		return err
	}
	return g.restart(ctx, func() error { return errors.Join(g.withCore(ctx, fill), g.analyze(ctx)) })
}

func copyCall(ctx context.Context, db *store.DB, id string, copies int, s spread) error {
	c, callErr := db.Call(ctx, id)
	keys, keysErr := db.TotalKeys(ctx, id)
	err := errors.Join(callErr, keysErr)
	c.Outcome, c.Attempts = approval.Succeeded, 1
	for done := 0; done < copies && err == nil; done += smallTotal {
		err = db.Tx(ctx, func(tx *store.Tx) error {
			for i := done; i < done+smallTotal; i++ {
				c.ID, c.Team, c.Amount = approval.NewID("call"), fmt.Sprint("team", i%s.teams), approval.Amount(fmt.Sprintf("%d.%02d", i%500, i%97))
				c.RequestedAt = s.start.Add(s.over / time.Duration(copies) * time.Duration(i))
				filing := store.Filing{Tool: c.Tool, Per: "args.order", Argument: "amount"}
				if err := errors.Join(tx.InsertCall(ctx, c), tx.AddToTotal(ctx, c, filing, keys[0], c.RequestedAt)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return err
}

func (g *gate) compareTotals(ctx context.Context, s spread, what string) error {
	var took [2][]time.Duration
	var counted [2]int
	for i := range proposals {
		for size, key := range []string{s.smallKey(i), s.name} {
			start := time.Now()
			call, err := g.propose(ctx, "pay_out", refundOf(key))
			if took[size] = append(took[size], time.Since(start)); err == nil && i == proposals/2 {
				if call, err = g.managers[0].Call(ctx, call.ID); err == nil {
					counted[size] = call.Total.Count
				}
			}
			if err != nil {
				return err
			}
		}
	}
	small, large := percentile(took[0], 50), percentile(took[1], 50)
	report(g.database, "%-35s median %s with %d calls, %s with %d: %.1fx; p95 %s, %s; the first %s", what, ms(large), counted[1], ms(small), counted[0],
		float64(large)/float64(small), ms(percentile(took[1], 95)), ms(percentile(took[0], 95)), ms(took[1][0]))
	return nil
}

// burst makes many proposals under one total at once, and meanwhile times those of another tool.
func (g *gate) burst(ctx context.Context, key, what string) error {
	during, over := context.WithCancel(ctx)
	var others []time.Duration
	var probing, proposing errgroup.Group
	probing.Go(func() error {
		return probe(during, &others, func() (time.Duration, error) {
			start := time.Now()
			_, err := g.managers[0].Propose(ctx, apptest.NewCall{Agent: "billing", Tool: "issue_refund", Arguments: approval.Arguments(refundOf("probe"))})
			return time.Since(start), err
		})
	})
	start := time.Now()
	for i := range proposals {
		proposing.Go(func() error {
			_, err := g.customers[i%clients].Propose(ctx, apptest.NewCall{Agent: "billing", Tool: "pay_out", Arguments: approval.Arguments(refundOf(key))})
			return err
		})
	}
	err, took := proposing.Wait(), time.Since(start)
	over()
	if err := errors.Join(err, probing.Wait()); err != nil {
		return err
	}
	report(g.database, "%d at once under %s in %s; a proposal of another tool meanwhile, at worst %s", proposals, what, ms(took), ms(slices.Max(others)))
	return nil
}
