package conversation

import (
	"context"
	"slices"
	"time"

	"countersign/internal/approval"
	"countersign/internal/engine"
	"countersign/internal/store"
)

// locked is a conversation, locked in a transaction, with its open runs.
type locked struct {
	approval.Conversation
	tx   *engine.Tx
	open []*approval.Run
}

// Lock is how the engine locks the conversation of a call.
func Lock(ctx context.Context, tx *engine.Tx, id string) (engine.Conversation, error) {
	return lock(ctx, tx, id)
}

func lock(ctx context.Context, tx *engine.Tx, id string) (*locked, error) {
	conversation, err := tx.LockConversation(ctx, id)
	if err != nil {
		return nil, store.Missing(err, "conversation")
	}
	runs, err := tx.OpenRuns(ctx, id)
	l := &locked{Conversation: conversation, tx: tx}
	for i := range runs {
		l.open = append(l.open, &runs[i])
	}
	return l, err
}

// lockRun locks the conversation of a run, and returns the run as it then is.
func lockRun(ctx context.Context, tx *engine.Tx, seen approval.Run) (*locked, *approval.Run, error) {
	l, err := lock(ctx, tx, seen.ConversationID)
	if err != nil {
		return nil, nil, err
	}
	run, err := l.run(ctx, seen.ID)
	return l, run, err
}

// find returns the first open run that matches, or nil.
func (l *locked) find(match func(*approval.Run) bool) *approval.Run {
	if i := slices.IndexFunc(l.open, match); i >= 0 {
		return l.open[i]
	}
	return nil
}

func atWork(r *approval.Run) bool { return r.Status.AtWork() }

// Run implements engine.Conversation.
func (l *locked) Run(ctx context.Context, id string) (approval.Run, error) {
	run, err := l.run(ctx, id)
	return *run, err
}

// run returns one of the conversation's runs, open or not.
func (l *locked) run(ctx context.Context, id string) (*approval.Run, error) {
	if run := l.find(func(r *approval.Run) bool { return r.ID == id }); run != nil {
		return run, nil
	}
	run, err := l.tx.Run(ctx, id)
	return &run, store.Missing(err, "run")
}

// addRun adds a run that is running or queued. Behind one at work it is queued either way.
func (l *locked) addRun(ctx context.Context, run *approval.Run) error {
	run.ConversationID, run.Agent, run.CreatedAt = l.ID, l.Agent, l.tx.Now
	if l.tx.Policy.Agent(run.Agent).Priced() {
		run.Usage.Cost = new(approval.Cost(0))
	}
	if l.find(atWork) != nil {
		run.Status = approval.RunQueued
	} else if run.Status == approval.RunRunning {
		l.tx.Enqueue(RunJob{run.ID}, time.Time{})
	}
	l.open = append(l.open, run)
	return l.tx.InsertRun(ctx, *run)
}

// setStatus stores a changed run. If it stops working, the continuation behind it starts.
func (l *locked) setStatus(ctx context.Context, run *approval.Run, status approval.RunStatus) error {
	was := run.Status
	run.Status = status
	if err := l.tx.UpdateRun(ctx, *run, was); err != nil {
		return err
	}
	if status == approval.RunCompleted || status == approval.RunFailed {
		if err := l.announceFinish(ctx, *run); err != nil {
			return err
		}
	}
	switch {
	case was != approval.RunRunning && status == approval.RunRunning:
		l.tx.Enqueue(RunJob{run.ID}, time.Time{})
	case was.AtWork() && !status.AtWork():
		if queued := l.find(atWork); queued != nil {
			return l.setStatus(ctx, queued, approval.RunRunning)
		}
		return l.tx.MarkUnseen(ctx, l.ID, l.Requester)
	}
	return nil
}
