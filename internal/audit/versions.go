package audit

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/policy"
)

// Versions is every version of the rules that has been in force. A call is
// described by its own, so that a change of configuration changes no history.
type Versions struct {
	Today  *policy.Snapshot
	logged map[string]*config.Config // by hash, as config.ReadPolicy gives them
}

// Of returns today's titles with the amount that the call's tool had in the call's time.
func (v Versions) Of(c approval.Call) *policy.Snapshot {
	then, known := v.logged[c.ConfigSHA256]
	if !known || c.ConfigSHA256 == v.Today.Version {
		return v.Today
	}
	return v.Today.WithAmount(c.Tool, then.Tools[c.Tool].Amount)
}

// Names returns the agents and tools that are configured, or ever were.
func (v Versions) Names() (agents, tools []string) {
	for _, cfg := range append(slices.Collect(maps.Values(v.logged)), v.Today.Config) {
		agents, tools = slices.AppendSeq(agents, maps.Keys(cfg.Agents)), slices.AppendSeq(tools, maps.Keys(cfg.Tools))
	}
	for _, tool := range v.Today.Tools.All() {
		tools = append(tools, tool.Name)
	}
	slices.Sort(agents)
	slices.Sort(tools)
	return slices.Compact(agents), slices.Compact(tools)
}

// HaveTeams reports whether any tool or agent has a team, or ever had.
func (v Versions) HaveTeams() bool {
	return v.Today.Config.HasTeams() || slices.ContainsFunc(slices.Collect(maps.Values(v.logged)), (*config.Config).HasTeams)
}

// spelled returns the filter with the agent and tool spelled as configured, where they
// differ from one such name by letter case alone, and are no earlier version's name.
func (v Versions) spelled(typed Filter) Filter {
	f := typed
	f.Agent, f.Tool = v.Today.Config.AgentNamed(f.Agent), v.Today.Config.ToolNamed(f.Tool)
	for _, cfg := range v.logged {
		if _, was := cfg.Agents[typed.Agent]; was {
			f.Agent = typed.Agent
		}
		if _, was := cfg.Tools[typed.Tool]; was {
			f.Tool = typed.Tool
		}
	}
	return f
}

// versionCache spares reading each version for every page. None ever changes.
type versionCache struct {
	mu     sync.Mutex
	logged map[string]*config.Config // replaced, never changed
	latest time.Time
}

// commitDelay is far more than an event can take to appear after its time.
const commitDelay = time.Hour

// Versions reads them from the log, for those who may audit. It passes over a damaged one, which verify reports.
func (l *Log) Versions(ctx context.Context, by approval.Actor) (Versions, error) {
	if err := l.Authorize(by); err != nil {
		return Versions{}, err
	}
	all, err := l.db.Snapshot(ctx)
	if err != nil {
		return Versions{}, err
	}
	cache := &l.versions
	cache.mu.Lock()
	defer cache.mu.Unlock()
	added := map[string]*config.Config{}
	latest := cache.latest
	for record, err := range l.db.AccessRecords(ctx, all, Filter{From: latest.Add(-commitDelay)}, approval.EventConfigured) {
		if err != nil {
			return Versions{}, err
		}
		latest = record.At
		if event, ok := contentOf(record); ok && cache.logged[event.Subject] == nil {
			if added[event.Subject], err = config.ReadPolicy(event.Data); err != nil {
				return Versions{}, err
			}
		}
	}
	if len(added) > 0 {
		maps.Copy(added, cache.logged)
		cache.logged = added
	}
	cache.latest = latest
	return Versions{l.policy.Snapshot(), cache.logged}, nil
}
