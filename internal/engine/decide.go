package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Decide answers one held call. The decision that completes a pause resumes its run.
func (e *Engine) Decide(ctx context.Context, a approval.Actor, callID string, d Decision) (approval.Call, error) {
	c, err := e.db.Call(ctx, name(callID))
	if err != nil {
		return approval.Call{}, e.logRefusal(ctx, a, callID, missing(err, "call"))
	}
	s, err := e.decide(ctx, a, []approval.Call{c}, map[string]Decision{c.ID: d}, nil)
	if err != nil {
		return approval.Call{}, e.logRefusal(ctx, a, c.ID, err)
	}
	return e.shown(a, s.calls[c.Position]), nil
}

// Resume answers a whole pause, all or nothing. It returns the continuation,
// or the same run if more approvals are needed.
func (e *Engine) Resume(ctx context.Context, a approval.Actor, runID string, decisions map[string]Decision) (approval.Run, error) {
	run, err := e.resume(ctx, a, runID, decisions)
	if err != nil {
		return approval.Run{}, e.logRefusal(ctx, a, runID, err)
	}
	run.Calls = e.allShown(a, run.Calls)
	return run, nil
}

// resume reads nothing after its commit, so an error always means that nothing was decided.
func (e *Engine) resume(ctx context.Context, a approval.Actor, runID string, decisions map[string]Decision) (approval.Run, error) {
	if err := a.Require(approval.ScopeDecide); err != nil {
		return approval.Run{}, err
	}
	run, err := e.visibleRun(ctx, a, runID)
	if err != nil {
		return run, err
	}
	pause := slices.DeleteFunc(slices.Clone(run.Calls), func(c approval.Call) bool {
		return c.RunID != run.ID || c.Step != run.OpenStep || !c.Held()
	})
	if len(pause) == 0 {
		return run, errNotPaused(&run)
	}
	if len(decisions) == 0 {
		return run, approval.Errorf(approval.InvalidDecisions, "decisions is empty.")
	}
	s, err := e.decide(ctx, a, pause, decisions, func(s *step, a approval.Actor, decisions map[string]Decision) error {
		return s.coverPause(ctx, a, run.ID, decisions)
	})
	if err != nil {
		return run, err
	}
	if next := s.thread.find(func(r *approval.Run) bool { return r.ResumedFrom == run.ID }); next != nil {
		next.Calls = slices.DeleteFunc(s.calls, func(c approval.Call) bool { return !c.Held() })
		return *next, nil
	}
	run.Calls = append(slices.DeleteFunc(run.Calls, func(c approval.Call) bool { return c.Step == run.OpenStep }), s.calls...)
	return run, nil
}

// decide is the one path of every decision, from a page or the API. The calls
// are of one step, as last read. cover, if given, completes the decisions once
// the step is locked.
func (e *Engine) decide(ctx context.Context, a approval.Actor, calls []approval.Call, given map[string]Decision,
	cover func(*step, approval.Actor, map[string]Decision) error,
) (s *step, err error) {
	if err := a.Require(approval.ScopeDecide); err != nil {
		return nil, err
	}
	decisions := make(map[string]Decision, len(given))
	for id, d := range given {
		if decisions[id], err = d.checked(); err != nil {
			return nil, err
		}
	}
	if decisions[Rest].Action == approval.Edit {
		return nil, approval.Errorf(approval.InvalidDecisions, `"*" cannot edit; name the call.`)
	}
	edits, err := e.draftEdits(ctx, a, calls, decisions)
	if err != nil {
		return nil, err
	}
	err = e.act(ctx, a, approval.ScopeDecide, func(tx *store.Tx, a approval.Actor) error {
		if s, _, err = e.lockStep(ctx, tx, calls[0]); err != nil {
			return err
		}
		if cover != nil {
			if err := cover(s, a, decisions); err != nil {
				return err
			}
		}
		if err := e.lockTotals(ctx, tx, slices.Collect(maps.Values(edits))); err != nil {
			return err
		}
		for i, c := range s.calls {
			if d, ok := decisions[c.ID]; ok {
				if err := s.review(ctx, a, &s.calls[i], d, edits[c.ID]); err != nil {
					return err
				}
			}
		}
		return s.proceed(ctx)
	})
	return s, err
}

// coverPause spreads the decision for Rest, and checks that the decisions then
// answer exactly the run's undecided calls.
func (s *step) coverPause(ctx context.Context, a approval.Actor, runID string, decisions map[string]Decision) error {
	if s.run == nil || s.run.ID != runID || s.run.Status != approval.RunPaused {
		return s.whyNotPaused(ctx, runID)
	}
	rest, hasRest := decisions[Rest]
	delete(decisions, Rest)
	pending := slices.DeleteFunc(slices.Clone(s.calls), func(c approval.Call) bool { return c.Decision != approval.Pending })
	covered, complete := 0, true
	for _, c := range pending {
		_, named := decisions[c.ID]
		switch {
		case named:
			covered++
		case hasRest && (rest.Action == approval.Reject || !c.ApprovedBy(a.Email)):
			decisions[c.ID] = rest
			covered++
		case !c.ApprovedBy(a.Email):
			complete = false
		}
	}
	if !complete || covered != len(decisions) {
		ids := make([]string, len(pending))
		for i, c := range pending {
			ids[i] = c.ID
		}
		mismatch := approval.Errorf(approval.Mismatch, `The decisions must cover the undecided calls, by id or with "*", and no others: %s.`, strings.Join(ids, ", "))
		mismatch.Pending = s.allShown(a, pending)
		return mismatch
	}
	if covered == 0 {
		return errApprovedTwice(a)
	}
	return nil
}

func (s *step) whyNotPaused(ctx context.Context, runID string) error {
	run, err := s.thread.run(ctx, runID)
	if err != nil {
		return err
	}
	for _, c := range s.calls {
		if run.Status == approval.RunResumed && c.Held() || run.Status == approval.RunExpired && c.Decision == approval.Expired {
			return whyDecided(c)
		}
	}
	return errNotPaused(run)
}
