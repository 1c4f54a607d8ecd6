// Package policy answers "which configuration?". An operation takes one
// Snapshot when it starts and keeps it, so a reload never changes its rules halfway.
package policy

import (
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"strconv"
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

// fingerprint adds to the version what decides whether a call is valid, what it sends, whether a run can be worked, and who is told.
func fingerprint(cfg *config.Config, version string) string {
	parts := append([]string{version}, slices.Sorted(maps.Keys(cfg.MCPServers))...)
	for _, name := range slices.Sorted(maps.Keys(cfg.Tools)) {
		parts = append(parts, name, approval.Canonical(cfg.Tools[name].Parameters))
		if http := cfg.Tools[name].HTTP; http != nil {
			parts = append(parts, http.Digest, strconv.FormatBool(http.Outcome.Poll != nil))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Agents)) {
		agent := cfg.Agents[name]
		parts = append(parts, name, agent.ToolChoice.Mode, agent.ToolChoice.Tool)
		for _, model := range agent.Models {
			parts = append(parts, model.String())
		}
	}
	parts = append(parts, strconv.FormatBool(cfg.Notify.Email != nil), strconv.FormatBool(cfg.Notify.Slack != nil))
	if cfg.Notify.SlackApp() != nil {
		parts = append(parts, "slack app")
	}
	if slack := cfg.Notify.Slack; slack != nil && len(slack.TeamURLs) > 0 {
		parts = append(parts, slack.WebhookURL)
		for _, team := range slices.Sorted(maps.Keys(slack.TeamURLs)) {
			parts = append(parts, team, slack.TeamURLs[team])
		}
	}
	for _, hook := range cfg.Notify.Webhooks {
		parts = append(parts, hook.URL)
		if !hook.HasDefaultEvents() { // so that servers from before the key agree with those after
			for _, event := range hook.Events {
				parts = append(parts, string(event))
			}
		}
	}
	if age := cfg.Retention.Content; age != 0 { // or a replica with a shorter one would erase by it
		parts = append(parts, "retention", age.String())
	}
	if checkpoints := cfg.Notify.Checkpoints; !checkpoints.IsDefault() { // as with the events
		parts = append(append(parts, "checkpoints", checkpoints.Period().String()), checkpoints.To...)
	}
	return approval.Hash(parts...)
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
