package store

import (
	"context"
	"time"

	"countersign/internal/approval"
)

// CallStamps is Briefs without the calls' content.
func (q Queries) CallStamps(ctx context.Context, r approval.Reader, f approval.CallFilter, now time.Time) (approval.StampPage, error) {
	args := params{at(now)} // for inDoubt
	ids, err := q.matchingIDs(ctx, r, f, f.Limit+1, &args)
	if err != nil || ids == "" {
		return approval.StampPage{}, err
	}
	order := orderOf(f.View)
	stamps, err := all(ctx, q, func(s *approval.Stamp) []any { return []any{&s.ID, &s.Key, &s.State} }, `
		SELECT id, `+order.column+`,
			decision || outcome || revision || ' ' || approvals_needed || ' ' || length(coalesce(reviews, '')) || requester || ' ' || length(reason) ||
				' ' || length(coalesce(comments, '')) || ' ' || coalesce(escalated_at, 0) ||
				CASE WHEN decision = 'pending' AND EXISTS (
					SELECT 1 FROM calls twin WHERE `+inDoubt+` AND twin.fingerprint = calls.fingerprint AND twin.id <> calls.id
				) THEN ' twin' ELSE '' END
		FROM calls WHERE id IN (`+ids+`)`+order.by(), args...)
	page := approval.StampPage{Stamps: stamps}
	if len(stamps) > f.Limit {
		last := stamps[f.Limit-1]
		page.Stamps, page.Next = stamps[:f.Limit], cursor(last.Key, last.ID)
	}
	return page, err
}
