// Package server puts the parts together: Core for commands, and Server for serving.
package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/audit"
	"countersign/internal/authz"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/llm"
	"countersign/internal/rules"
	"countersign/internal/store"
	"countersign/internal/tools"
)

// Options say what to run, and on what.
type Options struct {
	Config      *config.Config
	DataDir     string
	DatabaseURL string // empty for SQLite
	Log         *slog.Logger
	Now         func() time.Time // time.Now if nil

	// The rest is only for serving.
	AuditKey string // empty for the file in DataDir
	NewModel func(config.Provider) (llm.Model, error)
	Demo     *app.Demo
	Version  string
}

// Compiled is a configuration made ready for use.
type Compiled struct {
	Rules  *rules.Set
	Tools  *tools.Catalog
	Policy *authz.Policy
}

// Compile does no I/O. Its error is config.Problems, with all of them.
func Compile(cfg *config.Config, log *slog.Logger) (Compiled, error) {
	set, rulesErr := rules.New(cfg)
	catalog, toolsErr := tools.New(cfg, log)
	policy, policyErr := authz.New(cfg, log)
	return Compiled{set, catalog, policy}, JoinProblems(rulesErr, toolsErr, policyErr)
}

// JoinProblems merges errors into one config.Problems, in the order of the file.
func JoinProblems(errs ...error) error {
	var all config.Problems
	for _, err := range errs {
		if problems, ok := errors.AsType[config.Problems](err); ok {
			all = append(all, problems...)
		} else if err != nil {
			all = append(all, config.Problem{Message: err.Error()})
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all.Sorted()
}

// Core is the use cases on an open database, with nothing running in the background.
type Core struct {
	Compiled
	Config   *config.Config
	DB       *store.DB
	Engine   *engine.Engine
	Accounts *account.Service
	Audit    *audit.Log
}

// Open compiles the configuration, and opens and migrates the database.
func Open(ctx context.Context, opts Options) (*Core, error) {
	cfg, log := opts.Config, opts.Log
	compiled, err := Compile(cfg, log)
	if err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, store.Options{Dir: opts.DataDir, URL: opts.DatabaseURL, Log: log, Now: opts.Now})
	if err != nil {
		return nil, err
	}
	accounts, err := account.New(ctx, cfg, db, compiled.Policy, log)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Core{
		Compiled: compiled, Config: cfg, DB: db, Accounts: accounts, Audit: audit.New(cfg, db, compiled.Policy, log),
		Engine: engine.New(engine.Deps{Config: cfg, DB: db, Tools: compiled.Tools, Rules: compiled.Rules, Policy: compiled.Policy, Log: log}),
	}, nil
}

// Close ends the MCP sessions and the database's connections.
func (c *Core) Close() error {
	c.Tools.Close()
	return c.DB.Close()
}
