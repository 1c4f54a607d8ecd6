// Package policy answers "which configuration?". An operation takes one
// Snapshot when it starts and keeps it, so a reload never changes its rules halfway.
package policy

import (
	"encoding/json"
	"log/slog"
	"sync/atomic"

	"countersign/internal/approval"
	"countersign/internal/authz"
	"countersign/internal/config"
	"countersign/internal/rules"
	"countersign/internal/tools"
)

// Snapshot is one reading of the configuration file, ready for use. Nothing in
// it changes, except that its tools follow what the MCP servers list.
type Snapshot struct {
	Config *config.Config
	Rules  *rules.Set
	Roles  *authz.Roles
	Tools  *tools.Catalog

	Logged  json.RawMessage // the rules and roles, without secrets
	Version string          // the hash of Logged, which calls carry as config_sha256

	// Fingerprint is equal for replicas that would treat every call and run
	// alike. Their credentials, and their tools' and models' hosts, may differ.
	Fingerprint string
}

// New does no I/O. Its error is config.Problems, with all of them.
func New(cfg *config.Config, log *slog.Logger) (*Snapshot, error) {
	set, rulesErr := rules.New(cfg)
	catalog, toolsErr := tools.New(cfg, log)
	roles, rolesErr := authz.New(cfg, log)
	if err := config.JoinProblems(rulesErr, toolsErr, rolesErr); err != nil {
		return nil, err
	}
	s := &Snapshot{Config: cfg, Rules: set, Roles: roles, Tools: catalog, Logged: cfg.Policy()}
	s.Version = approval.Hash(string(s.Logged))
	s.Fingerprint = fingerprint(cfg, s.Version)
	return s, nil
}

// Current holds the snapshot that new operations take. It is safe for concurrent use.
type Current struct{ snapshot atomic.Pointer[Snapshot] }

// NewCurrent starts with the given snapshot.
func NewCurrent(s *Snapshot) *Current {
	c := &Current{}
	c.Replace(s)
	return c
}

// None is the configuration of a command that reads none: no roles, no tools, no rules.
func None() *Current {
	return NewCurrent(&Snapshot{Config: &config.Config{}, Rules: &rules.Set{}, Roles: &authz.Roles{}})
}

// Snapshot returns the configuration for an operation that starts now.
func (c *Current) Snapshot() *Snapshot { return c.snapshot.Load() }

// Replace leaves operations at work with the snapshot that they took.
func (c *Current) Replace(s *Snapshot) { c.snapshot.Store(s) }
