package server

import (
	"context"
	"fmt"

	"github.com/riverqueue/river"

	"countersign/internal/agent"
	"countersign/internal/llm"
)

// work starts what runs in the background. The sealer starts first, so that it stops last.
func (s *Server) work(ctx context.Context, opts Options) error {
	sealing, stopSealing := context.WithCancel(context.WithoutCancel(ctx))
	sealed := make(chan struct{})
	go func() {
		defer close(sealed)
		s.Audit.KeepSealed(sealing)
	}()
	s.onStop(func() error { stopSealing(); <-sealed; return nil })

	workers, err := s.workers(opts)
	if err != nil {
		return err
	}
	stop, err := s.DB.Work(ctx, workers)
	if err != nil {
		return err
	}
	s.onStop(func() error { return stop(context.Background()) })
	return nil
}

func (s *Server) workers(opts Options) (*river.Workers, error) {
	providers := map[string]llm.Model{}
	for name, provider := range s.Config.Providers {
		model, err := opts.NewModel(provider)
		if err != nil {
			return nil, fmt.Errorf("provider %s: %w", name, err)
		}
		providers[name] = model
	}
	workers := river.NewWorkers()
	s.Engine.AddWorkers(workers)
	agent.New(s.Config, s.DB, s.Engine, s.Tools, providers, s.log).AddWorkers(workers)
	return workers, nil
}
