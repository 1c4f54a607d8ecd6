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
	"countersign/internal/config"
	"countersign/internal/conversation"
	"countersign/internal/engine"
	"countersign/internal/inbox"
	"countersign/internal/jobs"
	"countersign/internal/llm"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// Options say what to run, and on what.
type Options struct {
	Config      *config.Config
	DataDir     string
	DatabaseURL string // empty for SQLite
	Log         *slog.Logger
	Now         func() time.Time // time.Now if nil
	Patience    time.Duration    // with the database; tests shorten it

	// The rest is only for serving.
	AuditKey string // empty for the file in DataDir
	NewModel func(config.Provider) (llm.Model, error)
	Demo     *app.Demo
	Version  string
}

// Core is the use cases on an open database, with nothing running in the background.
type Core struct {
	Policy        *policy.Current
	DB            *store.DB
	Jobs          *jobs.Queue
	Inbox         *inbox.Inbox
	Engine        *engine.Engine
	Conversations *conversation.Service
	Accounts      *account.Service
	Audit         *audit.Log
}

// Open compiles the configuration, and opens and migrates the database.
func Open(ctx context.Context, opts Options) (*Core, error) {
	snapshot, err := policy.New(opts.Config, opts.Log)
	if err != nil {
		return nil, err
	}
	queue := jobs.NewQueue(opts.Log)
	db, err := store.Open(ctx, store.Options{
		Dir: opts.DataDir, URL: opts.DatabaseURL, Queue: queue, Log: opts.Log, Now: opts.Now, Patience: opts.Patience,
	})
	if err != nil {
		return nil, err
	}
	c := &Core{Policy: policy.NewCurrent(snapshot), DB: db, Jobs: queue}
	if c.Accounts, err = account.New(ctx, c.Policy, db, opts.Log); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	c.Audit = audit.New(c.Policy, db, opts.Log)
	c.Inbox = inbox.New(c.Policy, db)
	c.Engine = engine.New(engine.Deps{Policy: c.Policy, DB: db, Inbox: c.Inbox, Log: opts.Log, LockConversation: conversation.Lock})
	c.Conversations = conversation.New(c.Policy, db, c.Engine, c.Inbox)
	return c, nil
}

// Close ends the MCP sessions and the database's connections.
func (c *Core) Close() error {
	c.Policy.Snapshot().Tools.Close()
	return c.DB.Close()
}
