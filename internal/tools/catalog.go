// Package tools knows which tools exist, checks their arguments, and sends
// their requests over HTTP or MCP. Whether a call may run is not its business.
package tools

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// startWait is how long Start waits for the MCP servers' first answer.
const startWait = 10 * time.Second

// Catalog is the configured tools and those that the MCP servers last listed.
// It is safe for concurrent use. Callers must not change the slices that it returns.
type Catalog struct {
	cfg       *config.Config
	transport *http.Transport
	entries   map[string]*Tool // all under `tools`; those of MCP servers have no schema
	fixed     []*Tool
	teams     map[string]*team // by agent
	warnings  config.Problems  // from compiling them
	servers   []*server

	publishing sync.Mutex
	index      atomic.Pointer[index]
}

// index is one unchanging view of the catalog.
type index struct {
	all     []*Tool
	byName  map[string]*Tool
	byAgent map[string][]*Tool
}

// New compiles the configured tools, without I/O. Its error is config.Problems.
func New(cfg *config.Config, log *slog.Logger) (*Catalog, error) {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	c := &Catalog{cfg: cfg, transport: newTransport(), entries: map[string]*Tool{}}
	k, err := newCompiler(cfg, c.transport)
	if err != nil {
		return nil, config.Problems{cfg.Problem("tools", "%v", err)}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Tools)) {
		tool := k.tool(name)
		if c.entries[name] = tool; tool.External || tool.endpoint != nil {
			c.fixed = append(c.fixed, tool)
		}
	}
	c.teams = k.agentTeams()
	if len(k.problems) > 0 {
		return nil, k.problems
	}
	c.warnings = k.warnings
	for _, name := range slices.Sorted(maps.Keys(cfg.MCPServers)) {
		c.servers = append(c.servers, newServer(c, name, log))
	}
	c.publish()
	return c, nil
}

// TakeOver takes the other catalog's sessions with the MCP servers that both configure
// alike, so that a reload restarts only those that changed. It comes before Start.
func (c *Catalog) TakeOver(other *Catalog) {
	for i, own := range c.servers {
		for _, theirs := range other.servers {
			// They are already the same when a failed reload gives them back.
			if theirs != own && theirs.name == own.name && reflect.DeepEqual(theirs.cfg, own.cfg) {
				c.servers[i] = theirs
			}
		}
	}
	for _, s := range c.servers {
		s.moveTo(c)
	}
}

// Start connects to the MCP servers and keeps them connected until Close. It
// returns when each has been tried once, ten seconds have passed or ctx ends.
func (c *Catalog) Start(ctx context.Context) {
	var attempts []<-chan struct{}
	for _, s := range c.servers {
		if s.stop == nil {
			attempts = append(attempts, s.start(ctx))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	for _, attempted := range attempts {
		select {
		case <-attempted:
		case <-ctx.Done():
		}
	}
}

// Close ends the MCP sessions that no other catalog has taken over, once their
// calls have finished, and waits for their processes to exit.
func (c *Catalog) Close() {
	var closing sync.WaitGroup
	for _, s := range c.servers {
		if s.catalog.Load() == c {
			closing.Go(s.close)
		}
	}
	closing.Wait()
	c.transport.CloseIdleConnections()
}

// Get returns a tool by name.
func (c *Catalog) Get(name string) (*Tool, bool) {
	tool, ok := c.index.Load().byName[name]
	return tool, ok
}

// Settings is Get for those who need only what the configuration says of a tool, such as
// its amount. It also knows a tool whose MCP server is not connected. Of any other it says nothing.
func (c *Catalog) Settings(name string) *Tool {
	if tool, ok := c.Get(name); ok {
		return tool
	}
	return c.entry(name)
}

// WithAmount returns a catalog of one tool with another amount. It serves only to describe past calls.
func (c *Catalog) WithAmount(name string, amount *config.Amount) *Catalog {
	tool := *c.Settings(name)
	tool.Amount, tool.AmountPath = amount, nil
	tool.resolvePaths()
	past := &Catalog{}
	past.index.Store(&index{byName: map[string]*Tool{name: &tool}})
	return past
}

func (c *Catalog) entry(name string) *Tool {
	if tool, ok := c.entries[name]; ok {
		return tool
	}
	return newTool(name, config.Tool{})
}

// Lookup returns a tool only if it is one of the agent's.
func (c *Catalog) Lookup(agent, name string) (*Tool, bool) {
	tool, ok := c.Get(name)
	if !ok || !offered(c.cfg.Agents[agent], tool) {
		return nil, false
	}
	return tool, true
}

// Expected reports whether a tool may be missing only because its MCP server
// is still within the time that it has to connect after the start.
func (c *Catalog) Expected(name string) bool {
	of, _ := c.cfg.ServerOf(name)
	return slices.ContainsFunc(c.servers, func(s *server) bool { return s.name == of && s.starting() })
}

// ForAgent returns an agent's tools, sorted by name.
func (c *Catalog) ForAgent(agent string) []*Tool { return c.index.Load().byAgent[agent] }

// All returns every tool, sorted by name.
func (c *Catalog) All() []*Tool { return c.index.Load().all }

// Servers returns the health of each MCP server, sorted by name.
func (c *Catalog) Servers() []ServerHealth {
	health := make([]ServerHealth, len(c.servers))
	for i, s := range c.servers {
		health[i] = s.health()
	}
	return health
}

func offered(agent config.Agent, tool *Tool) bool {
	return approval.MatchAny(agent.Tools, tool.Name) && (!tool.External || len(agent.Models) == 0)
}

// publish replaces the index with one made from what is known now.
func (c *Catalog) publish() {
	c.publishing.Lock()
	defer c.publishing.Unlock()
	known := slices.Clone(c.fixed)
	for _, s := range c.servers {
		known = append(known, s.listed()...)
	}
	next := &index{byName: map[string]*Tool{}, byAgent: map[string][]*Tool{}}
	// The first of a name wins, so that no server can replace a configured tool.
	for _, tool := range slices.Backward(known) {
		next.byName[tool.Name] = tool
	}
	for _, name := range slices.Sorted(maps.Keys(next.byName)) {
		next.all = append(next.all, next.byName[name])
	}
	next.all = slices.Clip(next.all)
	for name, agent := range c.cfg.Agents {
		next.byAgent[name] = slices.Clip(slices.DeleteFunc(slices.Clone(next.all), func(t *Tool) bool { return !offered(agent, t) }))
	}
	c.index.Store(next)
}
