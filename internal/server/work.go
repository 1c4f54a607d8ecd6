package server

import (
	"context"
	"fmt"

	"github.com/riverqueue/river"

	"countersign/internal/agent"
	"countersign/internal/llm"
	"countersign/internal/notify"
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
	notifier, err := notify.New(notify.Deps{Config: s.Config, DB: s.DB, Accounts: s.Accounts, Policy: s.Policy, Tools: s.Tools, Log: s.log})
	if err != nil {
		return err
	}
	if n := s.Config.Notify; (n.Email != nil || n.Slack != nil) && s.Config.BaseURL == s.URL {
		s.log.Warn("links in notifications lead to the listening address; set base_url if people reach the server at another", "url", s.URL)
	}
	stop, err := s.DB.Work(ctx, workers, notifier.AddWorkers(workers)...)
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
