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
	tx           *Tx
	calls        []approval.Call
	conversation Conversation // nil for a call from outside
}

// lockStep locks the step that a call belongs to. Of a call in a conversation,
// only that and its Step need be known.
func (tx *Tx) lockStep(ctx context.Context, of approval.Call) (*step, error) {
	if of.ConversationID == "" {
		c, err := tx.LockCall(ctx, of.ID)
		return &step{tx: tx, calls: []approval.Call{c}}, store.Missing(err, "call")
	}
	conversation, err := tx.lockConversation(ctx, tx, of.ConversationID)
	if err != nil {
		return nil, err
	}
	calls, err := tx.StepCalls(ctx, of.ConversationID, of.Step)
	return &step{tx, calls, conversation}, err
}

// lockCall is lockStep that also returns the call within the step.
func (tx *Tx) lockCall(ctx context.Context, seen approval.Call) (*step, *approval.Call, error) {
	s, err := tx.lockStep(ctx, seen)
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(s.calls, func(c approval.Call) bool { return c.ID == seen.ID })
	if i < 0 {
		return nil, nil, approval.ErrNoSuch("call")
	}
	return s, &s.calls[i], nil
}

// next returns the first call that is ours to run now, or is running.
func (s *step) next() *approval.Call {
	for i, c := range s.calls {
		if c.ToRun() && (s.conversation == nil || s.conversation.CarriesOut(c)) {
			return &s.calls[i]
		}
	}
	return nil
}

// proceed moves the step's run on. Every change to a call ends here, so
// whichever change completes the step also resumes the run.
func (s *step) proceed(ctx context.Context) error {
	if s.conversation == nil || len(s.calls) == 0 {
		return nil
	}
	return s.conversation.Proceed(ctx, s.calls)
}

// save is the one way that a stored call changes: to next, with the event that
// records it and the announcements that follow.
func (tx *Tx) save(ctx context.Context, c *approval.Call, next approval.Call, event approval.Event) error {
	if err := tx.UpdateCall(ctx, next, *c); err != nil {
		return err
	}
	was := *c
	*c = next
	if err := tx.markNews(ctx, was, next); err != nil {
		return err
	}
	return tx.record(was, next, event)
}

// markNews notes what a conversation's requester has yet to see, and its model to hear.
// The first outcome of a call needs no note, since its run goes on from there.
func (tx *Tx) markNews(ctx context.Context, was, c approval.Call) error {
	waitChanged := was.Decision == approval.Pending && concernsRequester(was, c)
	outcomeChanged := was.Outcome.Answered() && c.Outcome != was.Outcome
	if c.ConversationID == "" || !waitChanged && !outcomeChanged {
		return nil
	}
	if outcomeChanged {
		if err := tx.MarkUntold(ctx, c); err != nil {
			return err
		}
	}
	return tx.MarkUnseen(ctx, c.ConversationID, c.Requester)
}

// concernsRequester is false for an escalation, and for the requester's own comment.
func concernsRequester(was, c approval.Call) bool {
	answered := len(c.Comments) > len(was.Comments) && c.HasAnswer()
	return !answered && !c.EscalatedAt.After(was.EscalatedAt)
}

func (tx *Tx) record(was, c approval.Call, event approval.Event) error {
	event.Call = &c
	key, err := tx.Log(event)
	if err != nil {
		return err
	}
	if news := tx.newsOf(was, c); news != "" {
		tx.Enqueue(AnnounceJob{News: news, CallID: c.ID, Event: key}, time.Time{})
	}
	return nil
}

// end stores a call's outcome and result.
func (tx *Tx) end(ctx context.Context, c *approval.Call, outcome approval.Outcome, result string) error {
	return tx.save(ctx, c, tx.ended(*c, outcome, result), approval.Event{Type: eventOf(outcome)})
}

func eventOf(outcome approval.Outcome) approval.EventType {
	if outcome == approval.Accepted {
		return approval.EventAccepted
	}
	return approval.EventFinished
}

// ended returns the call with an outcome that has a result.
func (tx *Tx) ended(c approval.Call, outcome approval.Outcome, result string) approval.Call {
	if len(result) > approval.MaxResult {
		result = approval.MarkCut(result)
	}
	if outcome == approval.NotRun && c.Restored { // that is certain only of the time since the restore
		result = approval.WithWarning(result, approval.RestoreWarning)
	}
	c.Outcome, c.Result, c.FinishedAt, c.Deadline = outcome, result, tx.Now, time.Time{}
	if !outcome.Final() {
		c.FinishedAt = time.Time{}
	}
	return c
}

// turnedDown returns the call with a decision that keeps it from running.
func (tx *Tx) turnedDown(c approval.Call, d approval.Decision, why string) approval.Call {
	c.Decision, c.DecidedAt = d, tx.Now
	return tx.ended(c, approval.NotRun, why)
}

// Withdraw takes back, in place, a locked step's held calls that have not started.
func (tx *Tx) Withdraw(ctx context.Context, a approval.Actor, calls []approval.Call) error {
	return tx.abandon(ctx, calls, approval.Withdrawn, a.Event(approval.EventWithdrawn), whyWithdrawn)
}

// abandon ends every held call that has not started, and an allowed one from
// outside. One that was approved keeps that decision.
func (tx *Tx) abandon(ctx context.Context, calls []approval.Call, d approval.Decision, event approval.Event, why string) error {
	for i, c := range calls {
		next := tx.ended(c, approval.NotRun, why)
		switch {
		case c.Decision == approval.Pending:
			next = tx.turnedDown(c, d, why)
		case !c.Ready() || !c.Held() && c.ConversationID != "":
			continue
		}
		if err := tx.save(ctx, &calls[i], next, event); err != nil {
			return err
		}
	}
	return nil
}
