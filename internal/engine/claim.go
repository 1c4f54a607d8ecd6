package engine

import (
	"context"
	"errors"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
	"countersign/internal/tools"
)

const (
	idempotentTries = 3
	recordingGrace  = time.Second // between a tool's timeout and its call's deadline
)

// claim is what came of trying for a step's next call.
type claim struct {
	state claimState
	call  approval.Call
	tool  *tools.Tool // if it was claimed
}

type claimState int

const (
	nothingToRun     claimState = iota
	claimed                     // the request is ours to send
	runningElsewhere            // another attempt has not reached its deadline, or the tool asked for a pause
	toolStarting                // its MCP server has not connected yet
	replicaBehind               // only the configuration in force may make the last check
	factsStale                  // they must be fetched again first
)

// claimNext claims the step's next call, and ends those before it that may no longer run.
func (s *step) claimNext(ctx context.Context, fresh freshFacts) (claim, error) {
	tx := s.tx
	for c := s.next(); c != nil; c = s.next() {
		present, err := tx.Present(ctx, *c)
		switch {
		case err != nil || tx.behindAt(present):
			return claim{state: replicaBehind}, err
		case c.Outcome == approval.Running && tx.Now.Before(c.Deadline):
			return claim{state: runningElsewhere, call: *c}, nil
		case c.Outcome == approval.Waiting && tx.Policy.Tools.Expected(c.Tool):
			return claim{state: toolStarting}, nil
		}
		switch tool, err := tx.claim(ctx, present, c, "", fresh); {
		case errors.Is(err, errStaleFacts):
			return claim{state: factsStale, call: *c}, nil
		case tool != nil || err != nil:
			return claim{claimed, *c, tool}, err
		}
	}
	return claim{state: nothingToRun}, s.proceed(ctx)
}

// claim marks a call as running and returns its tool, or ends the call and returns nil.
// A call that is already running has lost its last attempt, or had it refused.
func (tx *Tx) claim(ctx context.Context, present store.Present, c *approval.Call, actor string, fresh freshFacts) (*tools.Tool, error) {
	tool, err := tx.lastCheck(ctx, present, *c, fresh)
	if err == nil && c.Attempts > 0 && !mayResend(*c, tool) {
		err = approval.Errorf(approval.IsBlocked, "Its tool allows no further attempt.")
	}
	refusal, refused := errors.AsType[*approval.Error](err)
	event := approval.Event{Type: approval.EventFinished, Data: fresh.logged(*c)}
	switch {
	case err != nil && (!refused || refusal.Code == approval.Unavailable):
		return nil, err
	case refused && c.MayHaveRun():
		return nil, tx.end(ctx, c, approval.Unknown, whyNoAnswer)
	case refused && c.Attempts > 0:
		return nil, tx.save(ctx, c, tx.ended(*c, approval.Failed, "The tool was too busy, and the call was not sent again. "+refusal.Message), event)
	case refused:
		return nil, tx.save(ctx, c, tx.ended(*c, approval.NotRun, "It did not run. "+refusal.Message), event)
	}
	next := *c
	next.Outcome, next.Attempts, next.Deadline = approval.Running, c.Attempts+1, tx.Now.Add(tool.Timeout+recordingGrace)
	if c.Attempts == 0 {
		next.StartedAt = tx.Now
	}
	event.Type, event.Actor = approval.EventStarted, actor
	return tool, tx.save(ctx, c, next, event)
}

func mayResend(c approval.Call, tool *tools.Tool) bool {
	return tool.Idempotent && c.Attempts < idempotentTries
}
