package engine

import (
	"context"
	"maps"

	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Decide answers one held call. The review that completes a pause resumes its run.
func (e *Engine) Decide(ctx context.Context, a approval.Actor, callID string, r NewReview) (approval.Call, error) {
	ctx, p := store.Urgent(ctx), e.policy.Snapshot()
	c, err := e.db.Call(ctx, approval.Name(callID))
	if err != nil {
		return approval.Call{}, e.logRefusal(ctx, a, callID, store.Missing(err, "call"))
	}
	err = e.decide(ctx, p, a, []approval.Call{c}, map[string]NewReview{c.ID: r}, func(s *step, a approval.Actor, r reviews) error {
		if err := s.review(ctx, a, r); err != nil {
			return err
		}
		c, err = s.tx.shownOne(ctx, a, s.calls[c.Position])
		return err
	})
	if err != nil {
		return approval.Call{}, e.logRefusal(ctx, a, callID, err)
	}
	return c, nil
}

// reviews is what one person says of a step's calls, ready to be applied.
type reviews struct {
	given map[string]NewReview     // by call id
	edits map[string]approval.Call // with their new arguments and facts
}

// decide is the one path of every decision, from any door. The calls are of one
// step, as last read. It does what is slow first, then locks the step for apply.
func (e *Engine) decide(ctx context.Context, p *policy.Snapshot, a approval.Actor, calls []approval.Call, asked map[string]NewReview,
	apply func(*step, approval.Actor, reviews) error,
) (err error) {
	if err := a.Require(approval.ScopeDecide); err != nil {
		return err
	}
	given := make(map[string]NewReview, len(asked))
	for id, r := range asked {
		if given[id], err = r.checked(); err != nil {
			return err
		}
	}
	if given[Rest].Action == approval.Edit || given[Rest].Standing != nil {
		return approval.Errorf(approval.InvalidDecisions, `"*" cannot edit or give a standing approval; name the call.`)
	}
	edits, err := e.draftEdits(ctx, p, a, calls, given)
	if err != nil {
		return err
	}
	return e.Act(ctx, p, a, approval.ScopeDecide, func(tx *Tx, a approval.Actor) error {
		s, _, err := tx.lockCall(ctx, calls[0])
		if err != nil {
			return err
		}
		return apply(s, a, reviews{maps.Clone(given), edits})
	})
}

// review applies the reviews in call order, and moves the run on.
func (s *step) review(ctx context.Context, a approval.Actor, r reviews) error {
	edits, err := s.tx.lockEdits(ctx, r.edits)
	if err != nil {
		return err
	}
	for i, c := range s.calls {
		if given, ok := r.given[c.ID]; ok {
			if err := s.tx.review(ctx, a, &s.calls[i], given, edits[c.ID]); err != nil {
				return err
			}
		}
	}
	return s.proceed(ctx)
}
