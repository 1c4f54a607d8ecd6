package engine

import (
	"context"
	"errors"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/store"
)

// useStanding approves, in place, those of a step's judged calls that a standing approval
// covers. It returns the approval that each call used, as that leaves it.
func (tx *Tx) useStanding(ctx context.Context, calls []approval.Call, needs []need) ([]approval.Standing, error) {
	used, keys := make([]approval.Standing, len(calls)), make([]string, len(calls))
	var locks []string
	for i, c := range calls {
		if like, _, err := tx.Policy.Rules.Standing(c); err == nil && !needs[i].failed && needs[i].twin.ID == "" && !c.Restored {
			keys[i], locks = like.Key, append(locks, like.Key)
		}
	}
	if len(locks) == 0 {
		return used, nil
	}
	if old, err := outdated(ctx, tx.Queries, tx.Policy); err != nil || old { // by now another rule may hold the call
		return used, err
	}
	if err := tx.Lock(ctx, locks...); err != nil {
		return nil, err
	}
	for i, key := range keys {
		if key == "" {
			continue
		}
		var err error
		if used[i], err = tx.cover(ctx, &calls[i], key); err != nil {
			return nil, err
		}
	}
	return used, nil
}

// cover gives the call the review of the first standing approval that covers it, if there is one.
func (tx *Tx) cover(ctx context.Context, c *approval.Call, key string) (approval.Standing, error) {
	usable, err := tx.UsableStanding(ctx, key, tx.Now)
	if err != nil {
		return approval.Standing{}, err
	}
	for _, s := range usable {
		giver, active, err := tx.person(ctx, s.By)
		if err != nil {
			return s, err
		}
		grant, refusal := tx.Policy.Roles.Check(giver.Actor(), authz.Decide, *c)
		if !active || refusal != nil || !s.Admits(c.Amount) {
			continue
		}
		if err := tx.UseStanding(ctx, s.ID); errors.Is(err, store.ErrChanged) { // it has just been revoked
			continue
		} else if err != nil {
			return s, err
		}
		s.UsesLeft--
		*c = withReview(*c, approval.Review{
			Reviewer: s.By, Role: grant.Role, Standing: s.ID, Channel: approval.ChannelStanding,
			Action: approval.Approve, Revision: c.Revision, At: tx.Now,
		})
		return s, nil
	}
	return approval.Standing{}, nil
}

func (tx *Tx) recordUse(c approval.Call, s approval.Standing) error {
	data, err := approval.Marshal(s)
	if err != nil {
		return err
	}
	detail := fmt.Sprintf("Use %d of %d of the standing approval that %s gave.", s.Uses-s.UsesLeft, s.Uses, s.By)
	return tx.record(c, c, approval.Event{Type: approval.EventStandingUsed, Subject: s.ID, Detail: detail, Data: data})
}
