package audit

import (
	"context"
	"fmt"

	"countersign/internal/approval"
)

// erasures knows which events' content was erased. It reads them on first need.
type erasures struct {
	log *Log
	key string // the log's own if empty
	ids map[int64]bool
}

// cover reports whether the event has no content because of a signed erasure.
func (e *erasures) cover(ctx context.Context, r approval.Record) (bool, error) {
	if r.Body != "" {
		return false, nil
	}
	if !e.ids[r.ID] { // one may have run since they were read
		if err := e.read(ctx); err != nil {
			return false, fmt.Errorf("read the erasures: %w", err)
		}
	}
	return e.ids[r.ID], nil
}

func (e *erasures) read(ctx context.Context) error {
	e.ids = map[int64]bool{}
	return e.log.signedErasures(ctx, e.key, Filter{}, func(_ approval.Record, ids []int64) {
		for _, id := range ids {
			e.ids[id] = true
		}
	})
}
