// Package agent is the model loop. It asks a run's model, hands each response
// to its conversation, and asks again once the calls have their results.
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
	"countersign/internal/conversation"
	"countersign/internal/engine"
	"countersign/internal/jobs"
	"countersign/internal/live"
	"countersign/internal/llm"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Deps are what the loop works with.
type Deps struct {
	Policy        *policy.Current
	DB            *store.DB
	Engine        *engine.Engine
	Conversations *conversation.Service
	NewModel      func(config.Provider) (llm.Model, error)
	Log           *slog.Logger
}

// loop works the runs of all agents.
type loop struct {
	Deps
	providers *providers
	setups    *setups
}

// AddWorkers adds the worker of runs.
func AddWorkers(workers *river.Workers, d Deps) {
	l := &loop{d, &providers{newModel: d.NewModel, byName: map[string]provider{}}, &setups{db: d.DB}}
	jobs.Add(workers, l.work)
}

// work takes a run on from wherever the database says that it is, so the job
// can be repeated after a crash.
func (l *loop) work(ctx context.Context, job conversation.RunJob) error {
	changed := l.DB.Hub.Subscribe(live.Run(job.RunID))
	defer changed.Close()
	run, err := l.DB.Run(ctx, job.RunID)
	if errors.Is(err, store.ErrNotFound) {
		return nil // erased
	}
	requester := run.Requester
	// A retry has a job of its own.
	for retries := run.Retries; err == nil && run.Status == approval.RunRunning && run.Retries == retries; {
		if run.OpenStep > 0 {
			run, err = l.Engine.CarryOut(ctx, run)
		} else {
			run, err = l.step(ctx, run, changed)
		}
	}
	if err != nil && approval.CodeOf(err) != approval.NotFound { // one that was cancelled may be erased by now
		return err
	}
	return l.Conversations.StartQueued(ctx, requester)
}

// step gets one response and records it.
func (l *loop) step(ctx context.Context, run approval.Run, changed *live.Subscription) (approval.Run, error) {
	p := l.Policy.Snapshot()
	if err := l.Engine.Replica.RequireCurrent(ctx, p); approval.CodeOf(err) == approval.Unavailable {
		return run, jobs.Snooze(0) // for a replica that knows the agent as it is now
	} else if err != nil {
		return run, err
	}
	agent := p.Agent(run.Agent)
	if len(agent.Models) == 0 {
		return l.Conversations.FailRun(ctx, run, approval.Usage{}, fmt.Sprintf("The agent %q is no longer configured with a model.", run.Agent))
	}
	setup, err := l.setups.of(ctx, p, run)
	if err != nil {
		return run, err
	}
	defer l.DB.Hub.SetDraft(run.ConversationID, run.Question(), "")

	q := question{loop: l, policy: p, run: run, agent: agent, setup: setup}
	wanted, stopWatching := l.whileWanted(ctx, run, changed)
	reply, err := q.askInTurn(wanted)
	stopWatching()
	switch failure, failed := errors.AsType[*llm.Error](err); {
	case err == nil:
		return l.Conversations.RecordResponse(ctx, run, q.response(reply))
	case failed:
		return l.Conversations.FailRun(ctx, run, q.used, failure.Message)
	case errors.Is(err, errUnwanted) || errors.Is(context.Cause(wanted), errUnwanted):
		return l.Conversations.FailRun(ctx, run, q.used, approval.WhyCancelled) // only charges, since the run has moved on
	}
	return run, err
}

var errUnwanted = errors.New("the run no longer waits for this response")

// lookAgain bounds the delay when the wake-up from a cancellation on another server is lost.
const lookAgain = 5 * time.Second

// whileWanted returns a context that ends with errUnwanted once the run is
// cancelled, or another worker has recorded its step.
func (l *loop) whileWanted(ctx context.Context, asked approval.Run, changed *live.Subscription) (context.Context, func()) {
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
			if run, err := l.DB.Run(ctx, asked.ID); err == nil && !run.Awaits(asked) {
				end(errUnwanted)
			} else if err != nil && ctx.Err() == nil {
				l.Log.Warn("could not look whether a run was cancelled", "run", asked.ID, "error", err)
			}
		}
	})
	return wanted, func() { end(nil); watching.Wait() }
}
