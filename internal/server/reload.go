package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"countersign/internal/config"
	"countersign/internal/notify"
	"countersign/internal/policy"
	"countersign/internal/tools"
)

// retireAfter lets a call that was claimed just before a reload reach its MCP server.
const retireAfter = 5 * time.Second

// Reload puts another configuration in force, or returns an error and changes
// nothing. Operations at work finish under the one that they started with.
// It is not safe beside another Reload, or Stop.
func (s *Server) Reload(ctx context.Context, cfg *config.Config) error {
	old := s.Policy.Snapshot()
	needRestart := s.keepUntilRestart(cfg, old.Config)
	next, err := policy.New(cfg, s.log)
	if err != nil {
		return err
	}
	queues, err := notify.Queues(cfg.Notify)
	if err != nil {
		return err
	}
	if err := s.Jobs.AddQueues(queues...); err != nil {
		return err
	}
	next.Tools.TakeOver(old.Tools)
	next.Tools.Start(ctx)
	if err := s.Engine.Replica.PutInForce(ctx, next); err != nil {
		old.Tools.TakeOver(next.Tools)
		next.Tools.Close()
		return err
	}
	s.retire(old.Tools)
	s.log.Info("the configuration was reloaded", "config_sha256", next.Version)
	if len(needRestart) > 0 {
		s.log.Warn("some changes need a restart, and are not in force", "keys", needRestart)
	}
	return nil
}

// keepUntilRestart puts back what cookies and listeners were set up with, and names what had changed.
func (s *Server) keepUntilRestart(cfg, running *config.Config) (changed []string) {
	if cmp.Or(cfg.BaseURL, s.URL) != running.BaseURL {
		changed = append(changed, "base_url")
	}
	if !slices.Equal(cfg.TrustedProxies, running.TrustedProxies) {
		changed = append(changed, "trusted_proxies")
	}
	cfg.BaseURL, cfg.TrustedProxies = running.BaseURL, running.TrustedProxies
	return changed
}

// retire ends the sessions with MCP servers that a reload changed or removed.
func (s *Server) retire(old *tools.Catalog) {
	s.retiring.Go(func() {
		select {
		case <-time.After(retireAfter):
		case <-s.stopped:
		}
		old.Close()
	})
}
