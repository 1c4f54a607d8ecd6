package conversation

import (
	"context"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/engine"
)

// runOf returns the run that has the step open, or nil.
func (l *locked) runOf(step int) *approval.Run {
	return l.find(func(r *approval.Run) bool {
		return r.OpenStep == step && (r.Status.AtWork() || r.Status == approval.RunPaused)
	})
}

// latestPause returns the id of the last run that is paused, or "".
func (l *locked) latestPause() string {
	for _, run := range slices.Backward(l.open) {
		if run.Status == approval.RunPaused {
			return run.ID
		}
	}
	return ""
}

// CarriesOut implements engine.Conversation. A run carries out its allowed
// calls, and its continuation the held ones.
func (l *locked) CarriesOut(c approval.Call) bool {
	run := l.runOf(c.Step)
	return run != nil && run.Status == approval.RunRunning && c.Held() == (run.ID != c.RunID)
}

func (l *locked) hasToRun(calls []approval.Call) bool {
	return slices.ContainsFunc(calls, func(c approval.Call) bool { return c.ToRun() && l.CarriesOut(c) })
}

// Proceed implements engine.Conversation.
func (l *locked) Proceed(ctx context.Context, calls []approval.Call) error {
	run := l.runOf(calls[0].Step)
	if run == nil || run.Status == approval.RunQueued || l.hasToRun(calls) {
		return nil
	}
	isContinuation := run.ID != calls[0].RunID
	switch {
	case isContinuation || !slices.ContainsFunc(calls, approval.Call.Held):
		return l.closeStep(ctx, run, calls)
	case approval.AnyDecided(calls, approval.Expired):
		return l.continueRun(ctx, run, approval.RunExpired)
	case !approval.AnyDecided(calls, approval.Pending):
		return l.continueRun(ctx, run, approval.RunResumed)
	case run.Status == approval.RunRunning:
		return l.setStatus(ctx, run, approval.RunPaused)
	}
	return nil
}

// closeStep gives the model the step's results. The run then asks it again, unless
// it has failed or a rejection left nothing to tell the requester.
func (l *locked) closeStep(ctx context.Context, run *approval.Run, calls []approval.Call) error {
	if err := l.tellModel(ctx, run.OpenStep, calls); err != nil {
		return err
	}
	run.OpenStep = 0
	silent := slices.ContainsFunc(calls, func(c approval.Call) bool { return engine.RejectedSilently(l.tx.Policy, c) })
	status := approval.RunRunning
	switch {
	case run.Error != "":
		status = approval.RunFailed
	case silent && !approval.AnyDecided(calls, approval.Expired):
		status = approval.RunCompleted
	}
	return l.setStatus(ctx, run, status)
}

// continueRun ends a pause, and hands its step to a continuation.
func (l *locked) continueRun(ctx context.Context, run *approval.Run, status approval.RunStatus) error {
	run.ContinuedBy = approval.NewID("run")
	if err := l.setStatus(ctx, run, status); err != nil {
		return err
	}
	return l.addRun(ctx, &approval.Run{
		ID: run.ContinuedBy, ResumedFrom: run.ID, Requester: run.Requester, Via: run.Via, Profile: run.Profile, ToolChoice: run.ToolChoice,
		Status: approval.RunRunning, Model: run.Model, Setup: run.Setup, Steps: run.Steps, OpenStep: run.OpenStep, Restored: run.Restored,
	})
}

// dismiss withdraws the held calls of a paused run, and returns its step's calls as that leaves them.
func (l *locked) dismiss(ctx context.Context, a approval.Actor, run *approval.Run) ([]approval.Call, error) {
	calls, err := l.tx.StepCalls(ctx, l.ID, run.OpenStep)
	if err != nil || run.Status == approval.RunDismissed {
		return calls, err
	}
	if err := l.tx.Withdraw(ctx, a, calls); err != nil {
		return nil, err
	}
	return calls, l.setStatus(ctx, run, approval.RunDismissed)
}
