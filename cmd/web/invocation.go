package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/jobs"
	"countersign/internal/llm/providers"
	"countersign/internal/policy"
	"countersign/internal/server"
	"countersign/internal/store"
)

// invocation is what a command runs with: the shared flags and the standard streams.
type invocation struct {
	shared
	stdin          io.Reader
	stdout, stderr io.Writer
	log            *slog.Logger
}

// loadConfig reads the configuration, or reports every problem in it.
func (in *invocation) loadConfig() (*policy.Snapshot, error) {
	cfg, err := config.Load(in.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%s does not exist; write one with "countersign init", or name another with --config`, in.Config)
	}
	var snapshot *policy.Snapshot
	if cfg != nil {
		var more error
		snapshot, more = policy.New(cfg, in.log)
		err = config.JoinProblems(err, more)
	}
	if problems, ok := errors.AsType[config.Problems](err); ok {
		return nil, problemsIn(in.Config, problems)
	}
	return snapshot, err
}

func problemsIn(file string, problems config.Problems) error {
	return fmt.Errorf("%s has %s:\n%w", file, approval.Count(len(problems), "problem"), problems)
}

// options returns the server's options for a configuration.
func (in *invocation) options(cfg *config.Config) server.Options {
	return server.Options{
		Config: cfg, DataDir: in.Data, DatabaseURL: in.Database, Log: in.log,
		AuditKey: os.Getenv(audit.KeyVariable), NewModel: providers.New, Version: programVersion(),
	}
}

// withCore runs a command that needs the configuration and the database.
func (in *invocation) withCore(ctx context.Context, command func(*server.Core) error) error {
	p, err := in.loadConfig()
	if err != nil {
		return err
	}
	core, err := server.Open(ctx, in.options(p.Config))
	if err != nil {
		return err
	}
	return errors.Join(command(core), core.Close())
}

// withDB runs a command that needs only the database.
func (in *invocation) withDB(ctx context.Context, command func(*store.DB) error) error {
	db, err := store.Open(ctx, store.Options{Dir: in.Data, URL: in.Database, Queue: jobs.NewQueue(in.log), Log: in.log})
	if err != nil {
		return err
	}
	return errors.Join(command(db), db.Close())
}

// withLog runs a command that needs the log, but no configuration.
func (in *invocation) withLog(ctx context.Context, command func(*audit.Log) error) error {
	return in.withDB(ctx, func(db *store.DB) error { return command(audit.New(policy.None(), db, in.log)) })
}

// withSigningLog is withLog with the audit key.
func (in *invocation) withSigningLog(ctx context.Context, command func(*audit.Log) error) error {
	return in.withLog(ctx, func(log *audit.Log) error {
		if err := log.UseKey(ctx, in.Data, os.Getenv(audit.KeyVariable)); err != nil {
			return err
		}
		return command(log)
	})
}

// requireDatabase refuses a data directory without a database.
func (in *invocation) requireDatabase() error {
	if _, err := os.Stat(filepath.Join(in.Data, store.SQLiteFile)); err != nil && in.Database == "" {
		return fmt.Errorf("%w; name the data directory with --data", err)
	}
	return nil
}
