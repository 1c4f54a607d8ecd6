package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/approval"
	"countersign/internal/store"
	"countersign/internal/tools"
)

const (
	idempotentTries = 3
	resendPause     = 200 * time.Millisecond
	recordingGrace  = time.Second // between a tool's timeout and its call's deadline
	recordingTries  = 240         // a minute for the database to come back
	recordingPause  = 250 * time.Millisecond
	watchInterval   = 2 * time.Second // between looks at a call that cannot be claimed yet
)

// CarryOut runs the calls of a run's open step, and returns the run as that leaves it.
func (e *Engine) CarryOut(ctx context.Context, run approval.Run) (approval.Run, error) {
	err := e.execute(ctx, func(ctx context.Context, tx *store.Tx) (*step, error) {
		t, err := e.lockThread(ctx, tx, run.ConversationID)
		if err != nil {
			return nil, err
		}
		return t.step(ctx, run.OpenStep)
	})
	if err != nil {
		return run, err
	}
	return e.db.Run(ctx, run.ID)
}

// execute is the one place where tools run. For each call in turn it commits
// a claim, sends the request outside any transaction, and commits the outcome.
// Jobs run at least once; the claim is what makes a request go at most once.
func (e *Engine) execute(ctx context.Context, lock func(context.Context, *store.Tx) (*step, error)) error {
	// A shutdown stops us between calls, never between a claim and its outcome.
	unstoppable := context.WithoutCancel(ctx)
	for more := true; more; {
		if err := ctx.Err(); err != nil {
			return err
		}
		var claimed approval.Call
		var tool *tools.Tool
		var s *step
		err := e.db.Tx(unstoppable, func(tx *store.Tx) (err error) {
			if s, err = lock(unstoppable, tx); err != nil {
				return err
			}
			claimed, tool, err = s.claimNext(unstoppable)
			return err
		})
		switch {
		case err != nil || claimed.ID == "":
			return err
		case tool == nil && claimed.Outcome == approval.Waiting:
			return river.JobSnooze(watchInterval)
		case tool == nil:
			return river.JobSnooze(min(claimed.Deadline.Sub(s.tx.Now), watchInterval))
		}
		if more, err = e.recordPatiently(unstoppable, claimed, tool, e.attempt(unstoppable, claimed, tool)); err != nil {
			return err
		}
	}
	return nil
}

// claimNext claims the step's next call and returns it with its tool. A call
// without a tool is someone else's running attempt, or waits for its MCP server
// to start. With no call, the step has nothing left to run.
func (s *step) claimNext(ctx context.Context) (approval.Call, *tools.Tool, error) {
	for c := s.next(); c != nil; c = s.next() {
		if c.Outcome == approval.Running && s.tx.Now.Before(c.Deadline) || c.Outcome == approval.Waiting && s.tools.Expected(c.Tool) {
			return *c, nil, nil
		}
		tool, err := s.claim(ctx, c, "")
		if tool != nil || err != nil {
			return *c, tool, err
		}
	}
	return approval.Call{}, nil, s.proceed(ctx)
}

// claim marks a call as running and returns its tool, or ends the call and
// returns nil. A call that is already running has lost its last attempt.
func (s *step) claim(ctx context.Context, c *approval.Call, actor string) (*tools.Tool, error) {
	tool, err := s.lastCheck(ctx, *c)
	refusal, refused := errors.AsType[*approval.Error](err)
	finished := approval.Event{Type: approval.EventFinished}
	switch {
	case err != nil && !refused:
		return nil, err
	case c.Outcome == approval.Running && (refused || !mayResend(*c, tool)):
		return nil, s.save(ctx, c, s.ended(*c, approval.Unknown, whyNoAnswer), finished)
	case refused:
		return nil, s.save(ctx, c, s.ended(*c, approval.NotRun, "It did not run. "+refusal.Message), finished)
	}
	next := *c
	next.Outcome, next.Attempts, next.Deadline = approval.Running, c.Attempts+1, s.tx.Now.Add(tool.Timeout+recordingGrace)
	if c.Attempts == 0 {
		next.StartedAt = s.tx.Now
	}
	return tool, s.save(ctx, c, next, approval.Event{Type: approval.EventStarted, Actor: actor})
}

func mayResend(c approval.Call, tool *tools.Tool) bool {
	return tool.Idempotent && c.Attempts < idempotentTries
}

func (e *Engine) attempt(ctx context.Context, c approval.Call, tool *tools.Tool) tools.Result {
	// A process that stalled since its claim must not send after others have given the call up.
	ctx, cancel := context.WithTimeout(ctx, c.Deadline.Sub(e.db.Now()))
	defer cancel()
	result := tool.Run(ctx, tools.Request{CallID: c.ID, Requester: c.Requester, Arguments: c.Arguments})
	if result.Outcome == approval.Failed && c.Attempts > 1 {
		result.Outcome = approval.Unknown // this try's failure says nothing of the earlier ones
	}
	level := slog.LevelWarn
	if result.Outcome == approval.Succeeded {
		level = slog.LevelInfo
	}
	e.log.Log(ctx, level, "a tool was called", "call", c.ID, "run", c.RunID, "tool", c.Tool, "outcome", result.Outcome, "attempt", c.Attempts)
	if result.Outcome == approval.Unknown && mayResend(c, tool) {
		time.Sleep(resendPause)
	}
	return result
}

// recordPatiently keeps trying to store an outcome, which only this process
// knows. It reports whether the step has more to run.
func (e *Engine) recordPatiently(ctx context.Context, claimed approval.Call, tool *tools.Tool, result tools.Result) (more bool, err error) {
	for range recordingTries {
		err = e.db.Tx(ctx, func(tx *store.Tx) error {
			s, c, err := e.lockStep(ctx, tx, claimed)
			if err != nil {
				return err
			}
			if err := s.finish(ctx, c, claimed, tool, result); err != nil {
				return err
			}
			more = s.next() != nil
			return s.proceed(ctx)
		})
		if err == nil {
			return more, nil
		}
		time.Sleep(recordingPause)
	}
	return false, fmt.Errorf("record that call %s %s: %w", claimed.ID, result.Outcome, err)
}

func (s *step) finish(ctx context.Context, c *approval.Call, claimed approval.Call, tool *tools.Tool, result tools.Result) error {
	current := c.Outcome == approval.Running && c.Attempts == claimed.Attempts
	lateSuccess := result.Outcome == approval.Succeeded && (c.Outcome == approval.Running || c.Outcome == approval.Unknown)
	switch {
	case !current && !lateSuccess:
		return nil
	case result.Outcome == approval.Unknown && mayResend(*c, tool):
		was := *c
		c.Deadline = s.tx.Now // the attempt is over, so the next claim sends it again
		return s.tx.UpdateCall(ctx, *c, was)
	}
	return s.save(ctx, c, s.ended(*c, result.Outcome, result.Text), approval.Event{Type: approval.EventFinished})
}
