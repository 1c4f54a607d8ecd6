package server

import (
	"context"

	"github.com/riverqueue/river"

	"countersign/internal/agent"
	"countersign/internal/audit"
	"countersign/internal/notify"
)

// work starts what runs in the background. The sealer starts first, so that it stops last.
func (s *Server) work(ctx context.Context, opts Options) error {
	s.inBackground(ctx, s.Audit.KeepSealed)
	s.inBackground(ctx, s.Accounts.KeepSwept)
	cfg := s.Policy.Snapshot().Config
	queues, err := notify.Queues(cfg.Notify)
	if err != nil {
		return err
	}
	workers := s.workers(opts)
	retention := &audit.Retention{Log: s.Audit, Behind: s.Engine.Replica.Behind}
	retention.AddWorker(workers)
	stop, err := s.Jobs.Work(ctx, workers, queues...)
	if err != nil {
		return err
	}
	s.onStop(stop)
	s.onStop(s.health.watch())
	s.inBackground(ctx, func(ctx context.Context) {
		s.everyHeartbeat(ctx, "the log's checkpoint cannot be queued for its receivers", s.notifyDeps().QueueCheckpoints)
	})
	s.inBackground(ctx, func(ctx context.Context) {
		s.everyHeartbeat(ctx, "erasure by age cannot be queued", retention.QueueIfDue)
	})
	return nil
}

func (s *Server) workers(opts Options) *river.Workers {
	workers := river.NewWorkers()
	s.Engine.AddWorkers(workers)
	s.Conversations.AddWorkers(workers)
	agent.AddWorkers(workers, agent.Deps{
		Policy: s.Policy, DB: s.DB, Engine: s.Engine, Conversations: s.Conversations, NewModel: opts.NewModel, Log: s.log,
	})
	notify.AddWorkers(workers, s.notifyDeps())
	return workers
}

func (s *Server) notifyDeps() notify.Deps {
	return notify.Deps{Policy: s.Policy, DB: s.DB, Accounts: s.Accounts, Audit: s.Audit, Replica: s.Engine.Replica, Log: s.log}
}
