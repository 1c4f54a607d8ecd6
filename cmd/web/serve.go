package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"countersign/internal/config"
	"countersign/internal/server"
)

type serveCommand struct {
	MetricsListen string `env:"COUNTERSIGN_METRICS_LISTEN" help:"Serve Prometheus metrics at /metrics on this address." placeholder:"ADDR"`
}

func (c *serveCommand) Run(ctx context.Context, in *invocation) error {
	// Before anything slow, since SIGHUP would otherwise end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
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
		err = in.untilStopped(ctx, s, hangups)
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
		in.log.Info("there is no administrator yet; open this one-time link to create the first administrator", "link", s.Policy.Snapshot().Config.BaseURL+link)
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

// untilStopped waits for a signal to stop, or for the server to fail. It reloads on each hangup.
func (in *invocation) untilStopped(ctx context.Context, s *server.Server, hangups <-chan os.Signal) error {
	for {
		select {
		case <-hangups:
			in.reload(ctx, s)
		case err := <-s.Failed:
			return err
		case <-ctx.Done():
			in.log.Info("stopping once running tools have finished")
			return nil
		}
	}
}

func (in *invocation) reload(ctx context.Context, s *server.Server) {
	p, err := in.loadConfig()
	if err == nil {
		err = s.Reload(ctx, p.Config)
	}
	const unchanged = "the configuration was not reloaded, and the one before stays in force"
	if problems, ok := errors.AsType[config.Problems](err); ok {
		for _, problem := range problems {
			in.log.Error(unchanged, "file", in.Config, "problem", problem.String())
		}
	} else if err != nil {
		in.log.Error(unchanged, "error", err)
	}
}
