package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// thread is a conversation, locked in a transaction, with its open runs.
type thread struct {
	*Engine
	tx           *store.Tx
	conversation approval.Conversation
	open         []*approval.Run
}

func (e *Engine) lockThread(ctx context.Context, tx *store.Tx, conversationID string) (*thread, error) {
	conversation, err := tx.LockConversation(ctx, conversationID)
	if err != nil {
		return nil, missing(err, "conversation")
	}
	runs, err := tx.OpenRuns(ctx, conversationID)
	t := &thread{Engine: e, tx: tx, conversation: conversation}
	for i := range runs {
		t.open = append(t.open, &runs[i])
	}
	return t, err
}

// find returns the first open run that matches, or nil.
func (t *thread) find(match func(*approval.Run) bool) *approval.Run {
	if i := slices.IndexFunc(t.open, match); i >= 0 {
		return t.open[i]
	}
	return nil
}

func atWork(r *approval.Run) bool { return r.Status.AtWork() }

// run returns one of the conversation's runs, open or not.
func (t *thread) run(ctx context.Context, id string) (*approval.Run, error) {
	if run := t.find(func(r *approval.Run) bool { return r.ID == id }); run != nil {
		return run, nil
	}
	run, err := t.tx.Run(ctx, id)
	return &run, missing(err, "run")
}

func (t *thread) step(ctx context.Context, seq int) (*step, error) {
	calls, err := t.tx.StepCalls(ctx, t.conversation.ID, seq)
	run := t.find(func(r *approval.Run) bool {
		return r.OpenStep == seq && (r.Status.AtWork() || r.Status == approval.RunPaused)
	})
	return &step{Engine: t.Engine, tx: t.tx, calls: calls, thread: t, run: run}, err
}

// addRun adds a run that is running or queued. Behind one at work it is queued either way.
func (t *thread) addRun(ctx context.Context, run *approval.Run) error {
	run.ConversationID, run.Agent, run.CreatedAt = t.conversation.ID, t.conversation.Agent, t.tx.Now
	if t.cfg.Agents[run.Agent].Priced() {
		run.Usage.Cost = new(approval.Cost(0))
	}
	if t.find(atWork) != nil {
		run.Status = approval.RunQueued
	} else if run.Status == approval.RunRunning {
		t.tx.Enqueue(RunJob{run.ID}, time.Time{})
	}
	t.open = append(t.open, run)
	return t.tx.InsertRun(ctx, *run)
}

// setStatus stores a changed run. If it stops working, the continuation behind it starts.
func (t *thread) setStatus(ctx context.Context, run *approval.Run, status approval.RunStatus) error {
	was := run.Status
	run.Status = status
	if err := t.tx.UpdateRun(ctx, *run, was); err != nil {
		return err
	}
	switch {
	case was != approval.RunRunning && status == approval.RunRunning:
		t.tx.Enqueue(RunJob{run.ID}, time.Time{})
	case was.AtWork() && !status.AtWork():
		if queued := t.find(atWork); queued != nil {
			return t.setStatus(ctx, queued, approval.RunRunning)
		}
	}
	return nil
}

// continueRun ends a pause, and hands its step to a continuation.
func (t *thread) continueRun(ctx context.Context, run *approval.Run, status approval.RunStatus) error {
	run.ContinuedBy = approval.NewID("run")
	if err := t.setStatus(ctx, run, status); err != nil {
		return err
	}
	return t.addRun(ctx, &approval.Run{
		ID: run.ContinuedBy, ResumedFrom: run.ID, Requester: run.Requester, Via: run.Via, ToolChoice: run.ToolChoice,
		Status: approval.RunRunning, Model: run.Model, Setup: run.Setup, Steps: run.Steps, OpenStep: run.OpenStep,
	})
}

// tellModel adds to the history how a step's calls ended: as their results or,
// if those already said that they were waiting, as a message of its own.
func (t *thread) tellModel(ctx context.Context, seq int, calls []approval.Call) error {
	err := t.tx.AnswerStep(ctx, t.conversation.ID, seq, t.resultsOf(calls))
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if err := t.answerForNow(ctx); err != nil {
		return err
	}
	_, err = t.tx.AppendMessage(ctx, t.conversation.ID, approval.Message{
		RunID: calls[0].RunID, Speaker: approval.SpeakerGate, Text: t.updateOn(calls),
	})
	return err
}

// answerForNow gives the latest step its results as they stand, if it has
// none: providers refuse any message that comes before them.
func (t *thread) answerForNow(ctx context.Context) error {
	seq, err := t.tx.UnansweredStep(ctx, t.conversation.ID)
	if err != nil || seq == 0 {
		return err
	}
	calls, err := t.tx.StepCalls(ctx, t.conversation.ID, seq)
	if err != nil {
		return err
	}
	return t.tx.AnswerStep(ctx, t.conversation.ID, seq, t.resultsOf(calls))
}
