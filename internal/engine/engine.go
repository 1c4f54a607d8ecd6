// Package engine is the gate. Every door proposes, decides and reads calls
// through it, and it alone runs tools. It knows no model: it reaches the model
// loop only by enqueueing a RunJob.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/config"
	"countersign/internal/rules"
	"countersign/internal/store"
	"countersign/internal/tools"
)

// Deps are what the engine works with.
type Deps struct {
	Config *config.Config
	DB     *store.DB
	Tools  *tools.Catalog
	Rules  *rules.Set
	Policy *authz.Policy
	Log    *slog.Logger
}

// Engine is safe for concurrent use, also beside other servers on one database.
type Engine struct {
	cfg          *config.Config
	loggedConfig json.RawMessage // the rules and roles, without secrets
	configSHA256 string
	db           *store.DB
	tools        *tools.Catalog
	rules        *rules.Set
	policy       *authz.Policy
	log          *slog.Logger
}

// New returns an engine. A server calls Start before anything else.
func New(d Deps) *Engine {
	logged := d.Config.Policy()
	return &Engine{d.Config, logged, approval.Hash(string(logged)), d.DB, d.Tools, d.Rules, d.Policy, d.Log}
}

// Start puts the configuration in force: it logs a new version, and adds
// earlier calls to totals that are new.
func (e *Engine) Start(ctx context.Context) error {
	if err := e.db.Tx(ctx, func(tx *store.Tx) error { return e.logConfig(ctx, tx) }); err != nil {
		return fmt.Errorf("log the configuration: %w", err)
	}
	if err := e.backfillTallies(ctx); err != nil {
		return fmt.Errorf("add earlier calls to totals: %w", err)
	}
	return nil
}

func (e *Engine) logConfig(ctx context.Context, tx *store.Tx) error {
	const setting = "config_sha256"
	if err := tx.Lock(ctx, setting); err != nil {
		return err
	}
	if last, err := tx.Setting(ctx, setting); err != nil || last == e.configSHA256 {
		return err
	}
	_, err := tx.Log(approval.Event{
		Type: approval.EventConfigured, Actor: approval.CommandLine, Subject: e.configSHA256,
		Detail: "A new version of the rules and roles came into force.", Data: e.loggedConfig,
	})
	if err != nil {
		return err
	}
	return tx.SetSetting(ctx, setting, e.configSHA256)
}

// missing turns the store's ErrNotFound into the refusal that also answers
// those who may not see a record.
func missing(err error, what string) error {
	if errors.Is(err, store.ErrNotFound) {
		return notFound(what)
	}
	return err
}

func notFound(what string) error {
	return approval.Errorf(approval.NotFound, "There is no such %s, or you may not see it.", what)
}
