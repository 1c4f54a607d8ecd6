// Command bench measures the built program over HTTP, beside its peers if
// they are given. It needs Linux, and PostgreSQL's binaries.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"time"

	"github.com/alecthomas/kong"

	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/program"
)

type options struct {
	Measures []string      `arg:"" optional:"" enum:"cycles,trips,storage,crowd,inboxes,pages,totals,turns,idle,recovery,floods" default:"cycles,trips,storage,crowd,inboxes,pages,totals,turns,idle,recovery,floods" help:"What to measure: ${enum}."`
	Peers    string        `type:"existingdir" help:"A folder with langgraph.mjs and ai.mjs, their packages installed. Needs Node 22 on PATH."`
	Binary   string        `type:"existingfile" help:"The program to measure. By default it is built."`
	Rounds   int           `default:"5" help:"Rounds of cycles; the median is reported."`
	Round    time.Duration `default:"5s" help:"The length of a round."`
	Calls    int           `default:"1000000" help:"The calls behind the pages."`
	Keep     string        `type:"path" help:"A folder that keeps the SQLite databases behind the pages, which are slow to fill, for the next run."`
	Flood    []string      `enum:"zeros,bodies,forms,lists,chat,arguments,run,steps" default:"zeros,bodies,forms,lists,chat" help:"The groups of floods: ${enum}."`
	On       []database    `enum:"postgres,sqlite" default:"postgres,sqlite" help:"The databases for all measures but cycles, trips and storage."`
}

// bench is what the measures share.
type bench struct {
	options
	dir      string
	postgres *dbtest.Server
	shop     *shop
}

func main() {
	var b bench
	command := kong.Parse(&b.options, kong.Description("Measure Countersign."))
	debug.SetGCPercent(800) // leaves the processors to what is measured
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	command.FatalIfErrorf(b.run(ctx))
}

func (b *bench) run(ctx context.Context) (err error) {
	if b.dir, err = os.MkdirTemp("", "countersign-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if b.Binary == "" {
		if b.Binary, err = program.Build(b.dir); err != nil {
			return err
		}
	}
	if b.postgres, err = dbtest.StartServer(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.postgres.Close()) }()
	b.shop = newShop()
	defer b.shop.Close()

	measures := map[string]func(context.Context) error{
		"cycles": b.cycles, "trips": b.trips, "storage": b.storage, "crowd": b.onEach(b.crowd), "inboxes": b.onEach(b.inboxes),
		"pages": b.pages, "idle": b.onEach(b.idle), "recovery": b.onEach(b.recovery), "floods": b.floods,
		"totals": b.totals, "turns": b.turns,
	}
	for _, name := range b.Measures {
		fmt.Printf("\n%s\n", name)
		if err := measures[name](ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// onEach takes a measure of a new installation on each database.
func (b *bench) onEach(measure func(context.Context, *gate) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, database := range b.On {
			g, err := b.startGate(ctx, database, "")
			if err != nil {
				return err
			}
			if err := errors.Join(measure(ctx, g), g.Kill()); err != nil {
				return fmt.Errorf("%s: %w", database, err)
			}
		}
		return nil
	}
}
