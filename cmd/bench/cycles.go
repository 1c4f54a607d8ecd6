package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"countersign/internal/apptest/program"
)

// door is the two requests of a cycle.
type door interface {
	start(ctx context.Context, client int, conversation, message string) (pause, error)
	approve(ctx context.Context, client int, p pause) (text string, err error)
}

type pause struct{ conversation, id string }

// contender is a server whose cycles are measured.
type contender struct {
	door
	name        string
	server      *program.Server
	databaseURL string // empty for SQLite
}

// withContenders measures new servers: Countersign on PostgreSQL, on SQLite, and any peers.
func (b *bench) withContenders(ctx context.Context, measure func([]*contender) error) (err error) {
	var all []*contender
	defer func() {
		for _, c := range all {
			err = errors.Join(err, c.server.Kill())
		}
	}()
	for _, database := range []database{postgres, sqlite} {
		g, err := b.startGate(ctx, database, "")
		if err != nil {
			return err
		}
		all = append(all, g.contender())
	}
	for _, name := range []string{"langgraph", "ai"} {
		if b.Peers == "" {
			break
		}
		c, err := b.startPeer(ctx, name)
		if err != nil {
			return err
		}
		all = append(all, c)
	}
	return measure(all)
}

// cycle is message, model, pause, approve, tool, model, answer. It returns its conversation.
func (b *bench) cycle(ctx context.Context, d door, client int, conversation string) (string, error) {
	order := b.shop.newOrder()
	p, err := d.start(ctx, client, conversation, order)
	if err := errors.Join(err, b.shop.refunded(order, 0)); err != nil {
		return "", err
	}
	text, err := d.approve(ctx, client, p)
	if err == nil && text != answer {
		err = fmt.Errorf("the answer was %q", text)
	}
	return p.conversation, errors.Join(err, b.shop.refunded(order, 1))
}

// repeat has some clients do work for one round. It returns how long each go
// took, and how many there were in a second.
func (b *bench) repeat(clients int, work func(client int) error) (took []time.Duration, rate float64, err error) {
	each, start := make([][]time.Duration, clients), time.Now()
	var working errgroup.Group
	for client := range clients {
		working.Go(func() error {
			for began := start; began.Sub(start) < b.Round; began = time.Now() {
				if err := work(client); err != nil {
					return err
				}
				each[client] = append(each[client], time.Since(began))
			}
			return nil
		})
	}
	err = working.Wait()
	took = slices.Concat(each...)
	return took, float64(len(took)) / time.Since(start).Seconds(), err
}

func (b *bench) round(ctx context.Context, c *contender, clients int) ([]time.Duration, float64, error) {
	took, rate, err := b.repeat(clients, func(client int) error {
		_, err := b.cycle(ctx, c, client, "")
		return err
	})
	if err == nil {
		err = b.shop.closeLedger(len(took))
	}
	return took, rate, err
}

// result is a contender's rounds.
type result struct {
	rates []float64
	alone []time.Duration
	cpu   []time.Duration // the server's own, for a cycle
}

func (b *bench) cycles(ctx context.Context) error {
	return b.withContenders(ctx, func(all []*contender) error {
		results := make([]result, len(all))
		for round := range b.Rounds + 1 {
			for i, c := range all {
				if err := b.addRound(ctx, c, &results[i]); err != nil {
					return fmt.Errorf("%s: %w", c.name, err)
				}
			}
			if round == 0 {
				clear(results) // it was for warming up
			}
		}
		for i, c := range all {
			r := results[i]
			peak, err := peakMemory(c.server)
			if err != nil {
				return err
			}
			report(c.name, "%.0f cycles/s with %d clients (%.0f to %.0f), median %s alone, %s of its CPU a cycle, peak %d MB",
				percentile(r.rates, 50), clients, slices.Min(r.rates), slices.Max(r.rates), ms(percentile(r.alone, 50)), ms(percentile(r.cpu, 50)), peak)
		}
		return b.floor(ctx, all[0])
	})
}

func (b *bench) addRound(ctx context.Context, c *contender, r *result) error {
	// While the others had their turns, a peer's pool has closed its idle connections.
	if _, _, err := b.round(ctx, c, clients); err != nil {
		return err
	}
	var took []time.Duration
	var rate float64
	cpu, err := cpuDuring(c.server, func() (err error) {
		took, rate, err = b.round(ctx, c, clients)
		return err
	})
	if err != nil {
		return err
	}
	alone, _, err := b.round(ctx, c, 1)
	r.rates, r.alone, r.cpu = append(r.rates, rate), append(r.alone, alone...), append(r.cpu, cpu/time.Duration(len(took)))
	return err
}
