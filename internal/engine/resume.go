package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Rest is the key of the review for a pause's other undecided calls.
const Rest = "*"

// Resume answers a whole pause, all or nothing. It returns the continuation,
// or the same run if more approvals are needed.
func (e *Engine) Resume(ctx context.Context, a approval.Actor, runID string, given map[string]NewReview) (approval.Run, error) {
	run, err := e.resume(store.Urgent(ctx), a, runID, given)
	if err != nil {
		return approval.Run{}, e.logRefusal(ctx, a, runID, err)
	}
	return run, nil
}

// resume reads nothing after its commit, so an error always means that nothing was decided.
func (e *Engine) resume(ctx context.Context, a approval.Actor, runID string, given map[string]NewReview) (after approval.Run, err error) {
	p := e.policy.Snapshot()
	if err := a.Require(approval.ScopeDecide); err != nil {
		return after, err
	}
	run, err := e.inbox.Run(ctx, a, runID)
	if err != nil {
		return after, err
	}
	pause := slices.DeleteFunc(slices.Clone(run.Calls), func(c approval.Call) bool {
		return c.RunID != run.ID || c.Step != run.OpenStep || !c.Held()
	})
	if len(pause) == 0 {
		return after, approval.ErrNotPaused(run)
	}
	if len(given) == 0 {
		return after, approval.Errorf(approval.InvalidDecisions, "decisions is empty.")
	}
	err = e.decide(ctx, p, a, pause, given, func(s *step, a approval.Actor, r reviews) error {
		if err := s.stillPaused(ctx, a, run.ID); err != nil {
			return err
		}
		if err := s.coverPause(ctx, a, r.given); err != nil {
			return err
		}
		if err := s.review(ctx, a, r); err != nil {
			return err
		}
		shown, err := s.tx.shown(ctx, a, s.calls...)
		if err == nil {
			after, err = s.afterPause(ctx, run, shown)
		}
		return err
	})
	return after, err
}

func (s *step) stillPaused(ctx context.Context, a approval.Actor, runID string) error {
	run, err := s.conversation.Run(ctx, runID)
	if err != nil || run.Status == approval.RunPaused {
		return err
	}
	for _, c := range s.tx.Policy.Roles.AllShown(a, s.calls) {
		if run.Status == approval.RunResumed && c.Held() || run.Status == approval.RunExpired && c.Decision == approval.Expired {
			return approval.ErrDecided(c)
		}
	}
	return approval.ErrNotPaused(run)
}

// coverPause spreads the review for Rest, and checks that the reviews then
// answer exactly the step's undecided calls.
func (s *step) coverPause(ctx context.Context, a approval.Actor, given map[string]NewReview) error {
	rest, hasRest := given[Rest]
	delete(given, Rest)
	pending := slices.DeleteFunc(slices.Clone(s.calls), func(c approval.Call) bool { return c.Decision != approval.Pending })
	covered, complete := 0, true
	for _, c := range pending {
		_, named := given[c.ID]
		switch {
		case named:
			covered++
		case hasRest && (rest.Action == approval.Reject || !c.ApprovedBy(a.ID())):
			given[c.ID] = rest
			covered++
		case !c.ApprovedBy(a.ID()):
			complete = false
		}
	}
	if !complete || covered != len(given) {
		return s.errMismatch(ctx, a, pending)
	}
	if covered == 0 {
		return approval.ErrApprovedTwice(a.ID())
	}
	return nil
}

func (s *step) errMismatch(ctx context.Context, a approval.Actor, pending []approval.Call) error {
	shown, err := s.tx.shown(ctx, a, pending...)
	if err != nil {
		return err
	}
	ids := make([]string, len(shown))
	for i, c := range shown {
		ids[i] = c.ID
	}
	advice := `The decisions must cover the undecided calls, by id or with "*", and no others`
	if len(shown) < len(pending) {
		advice = "This run also waits for someone else, so decide your calls one by one"
	}
	mismatch := approval.Errorf(approval.Mismatch, "%s: %s.", advice, cmp.Or(strings.Join(ids, ", "), "none is left"))
	mismatch.Pending = shown
	return mismatch
}

// afterPause returns the paused run's continuation or, without one, the run itself with the step's calls as they now are.
func (s *step) afterPause(ctx context.Context, paused approval.Run, calls []approval.Call) (approval.Run, error) {
	now, err := s.conversation.Run(ctx, paused.ID)
	if err != nil || now.ContinuedBy == "" {
		earlier := slices.DeleteFunc(slices.Clone(paused.Calls), func(c approval.Call) bool { return c.Step == paused.OpenStep })
		now.Calls = append(earlier, calls...)
		return now, err
	}
	next, err := s.conversation.Run(ctx, now.ContinuedBy)
	next.Calls = slices.DeleteFunc(calls, func(c approval.Call) bool { return !c.Held() })
	return next, err
}
