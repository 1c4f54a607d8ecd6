package server

import (
	"context"
	"time"

	"countersign/internal/engine"
)

// keepInStep tells the other replicas that this one lives, until ctx ends.
// While it is behind, it leaves the jobs to them.
func (s *Server) keepInStep(ctx context.Context) {
	defer s.leave(context.WithoutCancel(ctx))
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(engine.Heartbeat):
		}
		standing, err := s.Engine.Replica.Beat(ctx)
		if err == nil {
			s.setBehind(standing == engine.Behind)
		}
		if err == nil && standing != engine.Behind {
			err = s.Engine.Replica.CatchUp(ctx)
		}
		if err != nil && ctx.Err() == nil {
			s.log.Warn("this server could not compare its configuration with the other replicas'", "error", err)
		}
	}
}

func (s *Server) setBehind(behind bool) {
	if s.health.behind.Swap(behind) == behind {
		return
	}
	s.Jobs.Pause(behind)
	if behind {
		s.log.Warn("this server is behind: another has put a different configuration in force, and does the work; reload or replace this one")
	} else {
		s.log.Info("this server's configuration is in force again")
	}
}

func (s *Server) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.DB.Patience()/5)
	defer cancel()
	if err := s.Engine.Replica.Leave(ctx); err != nil {
		s.log.Warn("the other replicas were not told that this one stops; they notice by themselves", "error", err)
	}
}
