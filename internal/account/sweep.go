package account

import (
	"context"
	"time"

	"countersign/internal/live"
)

const sweepEvery = 10 * time.Minute

// KeepSwept deletes expired sign-ins, chat sessions and the like, until ctx ends.
func (s *Service) KeepSwept(ctx context.Context) {
	for live.Sleep(ctx, sweepEvery) {
		if err := s.db.Sweep(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn("expired sign-ins and chat sessions were not deleted", "error", err)
		}
	}
}
