package engine

import (
	"context"
	"strconv"

	"countersign/internal/approval"
)

// Claim gives the requester the one go at an allowed or approved external
// call. A revision of 0 means 1.
func (e *Engine) Claim(ctx context.Context, a approval.Actor, callID string, revision int, idempotencyKey string) (approval.Call, error) {
	if revision == 0 {
		revision = 1
	}
	request := attempt{"claim", idempotencyKey, []string{callID, strconv.Itoa(revision)}}
	c, err := e.changeOwnCall(ctx, a, callID, func(s *step, a approval.Actor, c *approval.Call) error {
		_, err := request.once(ctx, s.tx, a, func() (string, error) {
			if err := s.claimable(*c, revision); err != nil {
				return "", err
			}
			tool, err := s.claim(ctx, c, a.Email)
			if tool != nil {
				s.watch(*c, c.Deadline)
			}
			return c.ID, err
		})
		return err
	})
	if err == nil && c.Outcome == approval.NotRun { // the last check ended it, and that is committed
		return approval.Call{}, approval.Errorf(approval.IsBlocked, "%s", c.Result)
	}
	return c, err
}

func (s *step) claimable(c approval.Call, revision int) error {
	switch {
	case !c.External:
		return errNotExternal()
	case c.Attempts > 0:
		return approval.Errorf(approval.Conflict, "This call was already claimed.")
	case c.Overdue(s.tx.Now) && (c.Decision.Permits() || c.Decision == approval.Pending) || c.Decision == approval.Expired:
		return errExpired(c)
	case !c.Ready():
		return approval.Errorf(approval.Conflict, "This call is %s and %s, so it cannot be claimed.", c.Decision, c.Outcome)
	case revision != c.Revision:
		return errStale(c, revision)
	}
	return nil
}

func errNotExternal() error {
	return approval.Errorf(approval.Conflict, "This call's tool is not external: Countersign runs it.")
}

// Report records how a claimed call ended. A late report clears an unknown outcome.
func (e *Engine) Report(ctx context.Context, a approval.Actor, callID string, outcome approval.Outcome, result string) (approval.Call, error) {
	if result = approval.Clean(result); len(result) > approval.MaxResult {
		result = approval.MarkCut(result)
	}
	return e.changeOwnCall(ctx, a, callID, func(s *step, a approval.Actor, c *approval.Call) error {
		switch {
		case !conclusive(outcome):
			return errInconclusive()
		case !c.External:
			return errNotExternal()
		case c.Attempts == 0:
			return approval.Errorf(approval.Conflict, "This call has not been claimed.")
		case conclusive(c.Outcome):
			return approval.Errorf(approval.Conflict, "This call already %s.", c.Outcome)
		}
		return s.save(ctx, c, s.ended(*c, outcome, result), approval.Event{Type: approval.EventFinished, Actor: a.Email})
	})
}
