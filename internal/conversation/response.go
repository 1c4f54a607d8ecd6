package conversation

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/policy"
)

// factsAtOnce bounds the requests that one step makes to the operator's system.
const factsAtOnce = 8

// Response is one answer of the model, as the model loop hands it over. It becomes a step.
type Response struct {
	Message       approval.Message     // its Text, Model, Setup, Native and Calls
	Calls         []approval.ModelCall // the same calls, under the real names of their tools and arguments
	Usage         approval.Usage       // with that of the attempts that failed
	ChoiceIgnored bool
	Forbidden     string // if set, why none of its calls may run
	Error         string // if set, the run fails with it once the calls have their results
}

// RecordResponse adds a response to the run that asked for it, proposes its calls,
// and returns the run as that leaves it. If the run was cancelled, or another
// worker got there first, the response is only charged.
func (s *Service) RecordResponse(ctx context.Context, asked approval.Run, r Response) (approval.Run, error) {
	if n := len(r.Message.Calls); n > approval.MaxCallsInStep {
		return s.FailRun(ctx, asked, r.Usage, fmt.Sprintf("The model made %d calls in one step; the limit is %d.", n, approval.MaxCallsInStep))
	}
	p := s.policy.Snapshot()
	calls, err := draftAll(ctx, p, asked, &r)
	if err != nil {
		return asked, err
	}
	return s.afterAsking(ctx, p, asked, r.Usage, func(l *locked, run *approval.Run) error {
		m := r.Message
		m.RunID, m.Speaker, m.Text = run.ID, approval.SpeakerAssistant, approval.Clean(m.Text)
		run.Steps++
		run.Model, run.Setup, run.Error = m.Model, m.Setup, r.Error
		run.ChoiceIgnored = run.ChoiceIgnored || r.ChoiceIgnored
		if m.Text != "" {
			run.Text = m.Text
		}
		if len(calls) > 0 {
			return l.openStep(ctx, run, m, slices.Clone(calls)) // the transaction may start again
		}
		if err := l.tx.AppendMessage(ctx, l.ID, m); err != nil {
			return err
		}
		return l.setStatus(ctx, run, approval.RunCompleted)
	})
}

// FailRun ends a run whose model gave no usable response. The message is shown to the requester.
func (s *Service) FailRun(ctx context.Context, asked approval.Run, used approval.Usage, message string) (approval.Run, error) {
	return s.afterAsking(ctx, s.policy.Snapshot(), asked, used, func(l *locked, run *approval.Run) error {
		run.Error = approval.Clean(message)
		return l.setStatus(ctx, run, approval.RunFailed)
	})
}

// afterAsking charges a run for a request, and changes it if it still waits for the response.
func (s *Service) afterAsking(ctx context.Context, p *policy.Snapshot, asked approval.Run, used approval.Usage,
	change func(*locked, *approval.Run) error,
) (approval.Run, error) {
	after := asked
	err := s.engine.Tx(ctx, p, func(tx *engine.Tx) error {
		l, run, err := lockRun(ctx, tx, asked)
		if err != nil {
			return err
		}
		if run.Usage = run.Usage.Plus(used); run.Awaits(asked) {
			err = change(l, run)
		} else {
			err = tx.UpdateRun(ctx, *run, run.Status)
		}
		if after = *run; err != nil || used.Spent() == 0 {
			return err
		}
		return tx.AddCost(ctx, run.Agent, run.Requester, used.Spent())
	})
	return after, err
}

func draftAll(ctx context.Context, p *policy.Snapshot, run approval.Run, r *Response) ([]approval.Call, error) {
	calls := make([]approval.Call, len(r.Message.Calls))
	if len(calls) == 0 {
		r.Message.Calls = nil
	}
	var drafting errgroup.Group
	drafting.SetLimit(factsAtOnce)
	for i, made := range r.Calls {
		c := approval.Call{
			ID: approval.NewID("call"), ConversationID: run.ConversationID, RunID: run.ID, Position: i,
			Agent: run.Agent, Tool: made.Name, Requester: run.Requester, Via: run.Via, Profile: run.Profile, Restored: run.Restored,
		}
		r.Message.Calls[i].CallID = c.ID
		drafting.Go(func() error {
			calls[i] = engine.Draft(ctx, p, c, made.Arguments, r.Forbidden)
			return ctx.Err() // facts missed by a shutdown are no reason to block
		})
	}
	return calls, drafting.Wait()
}

func (l *locked) openStep(ctx context.Context, run *approval.Run, m approval.Message, calls []approval.Call) error {
	waiting, err := l.waitingCalls(ctx)
	if err != nil {
		return err
	}
	seq, err := l.tx.NextSeq(ctx, l.ID)
	if err != nil {
		return err
	}
	if err := l.tx.AppendMessage(ctx, l.ID, m); err != nil {
		return err
	}
	for i := range calls {
		calls[i].Step = seq
	}
	if err := l.tx.ProposeStep(ctx, calls, waiting); err != nil {
		return err
	}
	run.OpenStep = seq
	if i := slices.IndexFunc(calls, func(c approval.Call) bool { return !c.ExpiresAt.IsZero() }); i >= 0 {
		run.ExpiresAt = calls[i].ExpiresAt
	}
	if l.hasToRun(calls) {
		return l.setStatus(ctx, run, approval.RunRunning)
	}
	return l.Proceed(ctx, calls)
}

// waitingCalls returns the calls of earlier pauses that may yet run.
func (l *locked) waitingCalls(ctx context.Context) ([]approval.Call, error) {
	var waiting []approval.Call
	for _, run := range l.open {
		if run.OpenStep == 0 {
			continue
		}
		calls, err := l.tx.StepCalls(ctx, l.ID, run.OpenStep)
		if err != nil {
			return nil, err
		}
		waiting = append(waiting, slices.DeleteFunc(calls, func(c approval.Call) bool { return c.Outcome.Answered() })...)
	}
	return waiting, nil
}
