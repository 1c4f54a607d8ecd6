package main

import (
	"context"
	"errors"
	"fmt"
	"net"

	"countersign/internal/server"
)

type serveCommand struct {
	MetricsListen string `env:"COUNTERSIGN_METRICS_LISTEN" help:"Serve Prometheus metrics at /metrics on this address." placeholder:"ADDR"`
}

func (c *serveCommand) Run(ctx context.Context, in *invocation) error {
	p, err := in.loadConfig()
	if err != nil {
		return err
	}
	listener, err := listen("--listen", in.Listen)
	if err != nil {
		return err
	}
	s, err := server.Start(ctx, in.options(p.Config), listener)
	if err != nil {
		return err
	}
	if err = c.announce(ctx, in, s); err == nil {
		err = in.untilStopped(ctx, s)
	}
	return errors.Join(err, s.Stop())
}

func (c *serveCommand) announce(ctx context.Context, in *invocation, s *server.Server) error {
	if c.MetricsListen != "" {
		listener, err := listen("--metrics-listen", c.MetricsListen)
		if err != nil {
			return err
		}
		s.ServeMetrics(listener)
		in.log.Info("serving metrics", "metrics", server.URLOf(listener)+"/metrics")
	}
	link, err := s.Accounts.SetupLink(ctx)
	if link != "" {
		in.log.Info("there are no users yet; open this one-time link to create the first administrator", "link", s.Policy.Snapshot().Config.BaseURL+link)
	}
	in.log.Info("serving", "url", s.URL, "version", programVersion())
	return err
}

func listen(flag, addr string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
}

// untilStopped waits for a signal, or for the server to fail.
func (in *invocation) untilStopped(ctx context.Context, s *server.Server) error {
	select {
	case err := <-s.Failed:
		return err
	case <-ctx.Done():
		in.log.Info("stopping once running tools have finished")
		return nil
	}
}
