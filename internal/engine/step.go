package engine

import (
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// step is calls that wait and move on together, locked in a transaction: those
// of one model response, or a single call from outside.
type step struct {
	*Engine
	tx     *store.Tx
	calls  []approval.Call
	thread *thread       // nil for a call from outside
	run    *approval.Run // the run that has the step open; nil if none does
}

// lockStep locks the step that a call belongs to, and returns the call within it.
func (e *Engine) lockStep(ctx context.Context, tx *store.Tx, of approval.Call) (*step, *approval.Call, error) {
	if of.ConversationID == "" {
		c, err := tx.LockCall(ctx, of.ID)
		s := &step{Engine: e, tx: tx, calls: []approval.Call{c}}
		return s, &s.calls[0], missing(err, "call")
	}
	t, err := e.lockThread(ctx, tx, of.ConversationID)
	if err != nil {
		return nil, nil, err
	}
	s, err := t.step(ctx, of.Step)
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(s.calls, func(c approval.Call) bool { return c.ID == of.ID })
	if i < 0 {
		return nil, nil, notFound("call")
	}
	return s, &s.calls[i], nil
}

func (s *step) has(match func(approval.Call) bool) bool { return slices.ContainsFunc(s.calls, match) }

func decided(d approval.Decision) func(approval.Call) bool {
	return func(c approval.Call) bool { return c.Decision == d }
}

// save is the one way that a stored call changes: to next, with the event that
// records it and the announcements that follow.
func (s *step) save(ctx context.Context, c *approval.Call, next approval.Call, event approval.Event) error {
	if err := s.tx.UpdateCall(ctx, next, *c); err != nil {
		return err
	}
	was := *c
	*c = next
	return s.record(was, next, event)
}

func (s *step) record(was, c approval.Call, event approval.Event) error {
	event.Call = &c
	key, err := s.tx.Log(event)
	if err != nil {
		return err
	}
	for _, news := range s.newsOf(was, c) {
		s.tx.Enqueue(AnnounceJob{News: news, CallID: c.ID, Event: key}, time.Time{})
	}
	return nil
}

// ended returns the call with a final outcome.
func (s *step) ended(c approval.Call, outcome approval.Outcome, result string) approval.Call {
	c.Outcome, c.Result, c.FinishedAt, c.Deadline = outcome, result, s.tx.Now, time.Time{}
	return c
}

// turnedDown returns the call with a decision that keeps it from running.
func (s *step) turnedDown(c approval.Call, d approval.Decision, why string) approval.Call {
	c.Decision, c.DecidedAt = d, s.tx.Now
	return s.ended(c, approval.NotRun, why)
}

// abandon ends every held call that has not started. One that was approved
// keeps that decision.
func (s *step) abandon(ctx context.Context, d approval.Decision, event approval.Event, why string) error {
	for i, c := range s.calls {
		next := s.ended(c, approval.NotRun, why)
		switch {
		case c.Decision == approval.Pending:
			next = s.turnedDown(c, d, why)
		case !c.Ready() || !c.Held() && s.thread != nil:
			continue
		}
		if err := s.save(ctx, &s.calls[i], next, event); err != nil {
			return err
		}
	}
	return nil
}

// takenOver reports whether the step is with a continuation.
func (s *step) takenOver() bool { return s.run.ID != s.calls[0].RunID }

// next returns the first call that is ours to run now, or is running. A run
// carries out its allowed calls, and its continuation the held ones.
func (s *step) next() *approval.Call {
	if s.thread != nil && (s.run == nil || s.run.Status != approval.RunRunning) {
		return nil
	}
	for i, c := range s.calls {
		ours := s.thread == nil || c.Held() == s.takenOver()
		if ours && !c.External && (c.Ready() || c.Outcome == approval.Running) {
			return &s.calls[i]
		}
	}
	return nil
}

// proceed moves the step's run on as far as its calls allow. Every change to a
// call ends here, so whichever change completes the step also resumes the run.
func (s *step) proceed(ctx context.Context) error {
	switch {
	case s.run == nil || s.run.Status == approval.RunQueued || s.next() != nil:
		return nil
	case s.takenOver() || !s.has(approval.Call.Held):
		return s.close(ctx)
	case s.has(decided(approval.Expired)):
		return s.thread.continueRun(ctx, s.run, approval.RunExpired)
	case !s.has(decided(approval.Pending)):
		return s.thread.continueRun(ctx, s.run, approval.RunResumed)
	case s.run.Status == approval.RunRunning:
		return s.thread.setStatus(ctx, s.run, approval.RunPaused)
	}
	return nil
}

// close gives the model the step's results. The run then asks it again, unless
// a rejection left nothing to tell the requester.
func (s *step) close(ctx context.Context) error {
	if err := s.thread.tellModel(ctx, s.run.OpenStep, s.calls); err != nil {
		return err
	}
	s.run.OpenStep = 0
	status := approval.RunRunning
	switch {
	case s.run.Error != "":
		status = approval.RunFailed
	case s.has(s.rejectedSilently) && !s.has(decided(approval.Expired)):
		status = approval.RunCompleted
	}
	return s.thread.setStatus(ctx, s.run, status)
}
