package server

import (
	"context"
	"time"

	"countersign/internal/engine"
)

const outOfStep = "this server cannot keep in step with the other replicas"

// beat tells the other replicas that this one lives, until ctx ends. While it is behind, it leaves the jobs to them.
func (s *Server) beat(ctx context.Context) {
	replica, paused := s.Engine.Replica, false
	s.everyHeartbeat(ctx, outOfStep, func(ctx context.Context) error {
		if err := replica.Beat(ctx); err != nil || replica.Behind() == paused {
			return err
		}
		paused = !paused
		if s.Jobs.Pause(paused); paused {
			s.log.Warn("this server is behind: another has put a different configuration in force, and does the work; reload or replace this one")
		} else {
			s.log.Info("this server's configuration is in force again")
		}
		return nil
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.DB.Patience()/5)
	defer cancel()
	if err := replica.Leave(ctx); err != nil {
		s.log.Warn("the other replicas were not told that this one stops; they notice by themselves", "error", err)
	}
}

// catchUp can be slow, so it runs beside beat.
func (s *Server) catchUp(ctx context.Context) {
	s.everyHeartbeat(ctx, outOfStep, s.Engine.Replica.CatchUp)
}

// everyHeartbeat warns of the trouble once for each spell of failures.
func (s *Server) everyHeartbeat(ctx context.Context, trouble string, do func(context.Context) error) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(engine.Heartbeat):
		}
		err := do(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Warn(trouble+"; trying again", "error", err)
		}
		failing = err != nil
	}
}
