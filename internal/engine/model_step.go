package engine

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// factsAtOnce bounds the requests that one step makes to the operator's system.
const factsAtOnce = 8

// Step is one response of the model, as the model loop hands it to the gate.
type Step struct {
	Message       approval.Message     // its Text, Model, Setup, Native and Calls
	Calls         []approval.ModelCall // the same calls, under the real names of their tools and arguments
	Usage         approval.Usage       // with that of the attempts that failed
	ChoiceIgnored bool
	Forbidden     string // if set, why none of its calls may run
	Error         string // if set, the run fails with it once the calls have their results
}

// RecordStep adds a response to the run that asked for it, proposes its calls,
// and returns the run as that leaves it. If the run was cancelled, or another
// worker got there first, the response is only charged.
func (e *Engine) RecordStep(ctx context.Context, asked approval.Run, st Step) (approval.Run, error) {
	if n := len(st.Message.Calls); n > approval.MaxCallsInStep {
		return e.FailRun(ctx, asked, st.Usage, fmt.Sprintf("The model made %d calls in one step; the limit is %d.", n, approval.MaxCallsInStep))
	}
	calls, err := e.draftAll(ctx, asked, &st)
	if err != nil {
		return asked, err
	}
	return e.afterAsking(ctx, asked, st.Usage, func(t *thread, run *approval.Run) error {
		m := st.Message
		m.RunID, m.Speaker, m.Text = run.ID, approval.SpeakerAssistant, approval.Clean(m.Text)
		run.Steps++
		run.Model, run.Setup, run.Error = m.Model, m.Setup, st.Error
		run.ChoiceIgnored = run.ChoiceIgnored || st.ChoiceIgnored
		if m.Text != "" {
			run.Text = m.Text
		}
		seq, err := t.tx.AppendMessage(ctx, run.ConversationID, m)
		if err != nil {
			return err
		}
		if len(calls) == 0 {
			return t.setStatus(ctx, run, approval.RunCompleted)
		}
		return t.openStep(ctx, run, seq, calls)
	})
}

// FailRun ends a run whose model gave no usable response. The message is shown to the requester.
func (e *Engine) FailRun(ctx context.Context, asked approval.Run, used approval.Usage, message string) (approval.Run, error) {
	return e.afterAsking(ctx, asked, used, func(t *thread, run *approval.Run) error {
		run.Error = approval.Clean(message)
		return t.setStatus(ctx, run, approval.RunFailed)
	})
}

// afterAsking charges a run for a request, and changes it if it still waits for the response.
func (e *Engine) afterAsking(ctx context.Context, asked approval.Run, used approval.Usage, change func(*thread, *approval.Run) error) (approval.Run, error) {
	run := &asked
	err := e.db.Tx(ctx, func(tx *store.Tx) error {
		t, err := e.lockThread(ctx, tx, asked.ConversationID)
		if err != nil {
			return err
		}
		if run, err = t.run(ctx, asked.ID); err != nil {
			return err
		}
		if run.Usage = run.Usage.Plus(used); run.Awaits(asked) {
			err = change(t, run)
		} else {
			err = tx.UpdateRun(ctx, *run, run.Status)
		}
		if err != nil || used.Spent() == 0 {
			return err
		}
		return tx.AddCost(ctx, run.Agent, run.Requester, used.Spent())
	})
	return *run, err
}

func (e *Engine) draftAll(ctx context.Context, run approval.Run, st *Step) ([]approval.Call, error) {
	calls := make([]approval.Call, len(st.Message.Calls))
	if len(calls) == 0 {
		st.Message.Calls = nil
	}
	var drafting errgroup.Group
	drafting.SetLimit(factsAtOnce)
	for i, made := range st.Calls {
		c := approval.Call{
			ID: approval.NewID("call"), ConversationID: run.ConversationID, RunID: run.ID, Position: i,
			Agent: run.Agent, Tool: made.Name, Requester: run.Requester, Via: run.Via,
		}
		st.Message.Calls[i].CallID = c.ID
		drafting.Go(func() error {
			calls[i] = e.draft(ctx, c, made.Arguments, st.Forbidden)
			return ctx.Err() // facts missed by a shutdown are no reason to block
		})
	}
	return calls, drafting.Wait()
}

func (t *thread) openStep(ctx context.Context, run *approval.Run, seq int, calls []approval.Call) error {
	waiting, err := t.waitingCalls(ctx)
	if err != nil {
		return err
	}
	for i, c := range calls {
		calls[i].Step = seq
		if !failedEarly(c) && slices.ContainsFunc(waiting, func(w approval.Call) bool { return repeats(c, w) }) {
			calls[i] = blocked(calls[i], "The same call is already waiting for a decision.")
		}
	}
	run.OpenStep = seq
	s := &step{Engine: t.Engine, tx: t.tx, calls: calls, thread: t, run: run}
	if err := s.propose(ctx); err != nil {
		return err
	}
	if s.next() != nil {
		return t.setStatus(ctx, run, approval.RunRunning)
	}
	return s.proceed(ctx)
}

// waitingCalls returns the calls of earlier pauses that may yet run.
func (t *thread) waitingCalls(ctx context.Context) ([]approval.Call, error) {
	var waiting []approval.Call
	for _, run := range t.open {
		if run.OpenStep == 0 {
			continue
		}
		calls, err := t.tx.StepCalls(ctx, t.conversation.ID, run.OpenStep)
		if err != nil {
			return nil, err
		}
		waiting = append(waiting, slices.DeleteFunc(calls, func(c approval.Call) bool { return c.Outcome.Final() })...)
	}
	return waiting, nil
}

func repeats(c, earlier approval.Call) bool {
	args := c.Arguments.Canonical()
	return c.Tool == earlier.Tool && (args == earlier.OriginalArguments.Canonical() || args == earlier.Arguments.Canonical())
}
