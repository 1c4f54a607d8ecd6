// Package agent is the model loop. It asks a run's model, hands each response
// to the engine, and asks again once the calls have their results.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/live"
	"countersign/internal/llm"
	"countersign/internal/store"
	"countersign/internal/tools"
)

// Loop works the runs of all agents.
type Loop struct {
	cfg       *config.Config
	db        *store.DB
	engine    *engine.Engine
	providers map[string]llm.Model
	setups    *setups
	log       *slog.Logger
}

// New returns a loop that asks the providers, by their configured names.
func New(cfg *config.Config, db *store.DB, gate *engine.Engine, catalog *tools.Catalog, providers map[string]llm.Model, log *slog.Logger) *Loop {
	return &Loop{cfg, db, gate, providers, &setups{db: db, catalog: catalog}, log}
}

// AddWorkers adds the worker of runs.
func (l *Loop) AddWorkers(workers *river.Workers) {
	river.AddWorker(workers, &engine.Worker[engine.RunJob]{Do: l.work})
}

// work takes a run on from wherever the database says that it is, so the job
// can be repeated after a crash.
func (l *Loop) work(ctx context.Context, job engine.RunJob) error {
	changed := l.db.Hub.Subscribe(live.Run(job.RunID))
	defer changed.Close()
	run, err := l.db.Run(ctx, job.RunID)
	if errors.Is(err, store.ErrNotFound) {
		return nil // erased
	}
	requester := run.Requester
	// A retry has a job of its own.
	for retries := run.Retries; err == nil && run.Status == approval.RunRunning && run.Retries == retries; {
		if run.OpenStep > 0 {
			run, err = l.engine.CarryOut(ctx, run)
		} else {
			run, err = l.step(ctx, run, changed)
		}
	}
	if err != nil && approval.CodeOf(err) != approval.NotFound { // one that was cancelled may be erased by now
		return err
	}
	return l.engine.StartQueued(ctx, requester)
}

// step gets one response and records it.
func (l *Loop) step(ctx context.Context, run approval.Run, changed *live.Subscription) (approval.Run, error) {
	agent := l.cfg.Agents[run.Agent]
	if len(agent.Models) == 0 {
		return l.engine.FailRun(ctx, run, approval.Usage{}, fmt.Sprintf("The agent %q is no longer configured with a model.", run.Agent))
	}
	setup, err := l.setups.of(ctx, run, agent)
	if err != nil {
		return run, err
	}
	defer l.db.Hub.SetDraft(run.ConversationID, "")

	q := question{Loop: l, run: run, agent: agent, setup: setup}
	wanted, stopWatching := l.whileWanted(ctx, run, changed)
	reply, err := q.askInTurn(wanted)
	stopWatching()
	switch failure, failed := errors.AsType[*llm.Error](err); {
	case err == nil:
		return l.engine.RecordStep(ctx, run, q.step(reply))
	case failed:
		return l.engine.FailRun(ctx, run, q.used, failure.Message)
	case errors.Is(err, errUnwanted) || errors.Is(context.Cause(wanted), errUnwanted):
		return l.engine.FailRun(ctx, run, q.used, approval.WhyCancelled) // only charges, since the run has moved on
	}
	return run, err
}

var errUnwanted = errors.New("the run no longer waits for this response")

// lookAgain bounds the delay when the wake-up from a cancellation on another server is lost.
const lookAgain = 5 * time.Second

// whileWanted returns a context that ends with errUnwanted once the run is
// cancelled, or another worker has recorded its step.
func (l *Loop) whileWanted(ctx context.Context, asked approval.Run, changed *live.Subscription) (context.Context, func()) {
	wanted, end := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-wanted.Done():
				return
			case <-changed.C:
			case <-time.After(lookAgain):
			}
			if run, err := l.db.Run(ctx, asked.ID); err == nil && !run.Awaits(asked) {
				end(errUnwanted)
			} else if err != nil && ctx.Err() == nil {
				l.log.Warn("could not look whether a run was cancelled", "run", asked.ID, "error", err)
			}
		}
	})
	return wanted, func() { end(nil); watching.Wait() }
}
