package apptest

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/llm"
	"countersign/internal/llm/compatible"
	"countersign/internal/server"
)

// Password is what WithPassword sets.
const Password = "correct horse battery staple"

// Users returns the role of each user that a new stack has, by name.
func Users() map[string]string {
	return map[string]string{
		"customer": "customer", "customer2": "customer", "manager": "manager", "manager2": "manager",
		"director": "director", "director2": "director", "auditor": "auditor", "admin": "admin", "app": "shop-app",
	}
}

// Email returns the address of the user with the name.
func Email(name string) string { return name + "@example.com" }

// Stack is a server in this process.
type Stack struct {
	*World
	*server.Server

	options  server.Options
	overlays []string
	clock    *clock
}

// clock is the gate's.
type clock struct {
	ahead, stride atomic.Int64 // durations; each reading adds the second to the first
}

func (c *clock) now() time.Time { return time.Now().Add(time.Duration(c.ahead.Add(c.stride.Load()))) }

// New starts a server with a Chat Completions model and all Users. The
// overlays change base.yaml; see ConfigText.
func New(t testing.TB, db dbtest.Database, overlays ...string) *Stack {
	t.Helper()
	return NewWorld(t, db, config.OpenAICompatible).Start(server.Options{}, overlays...)
}

// Start starts a server in the world, and adds the Users unless there are some.
// Of the options, only NewModel, Demo, Patience and Log are read, and Now for the time to start at.
func (w *World) Start(options server.Options, overlays ...string) *Stack {
	w.T.Helper()
	if options.NewModel == nil {
		options.NewModel = func(p config.Provider) (llm.Model, error) { return compatible.New(p), nil }
	}
	s := &Stack{World: w, options: options, overlays: overlays, clock: &clock{}}
	if options.Now != nil {
		s.Advance(time.Until(options.Now()))
	}
	s.start("127.0.0.1:0")
	w.AddUsers(s.Core)
	return s
}

// AddUsers adds the Users unless there are some.
func (w *World) AddUsers(core *server.Core) {
	w.T.Helper()
	existing, err := core.DB.Users(w.T.Context())
	require.NoError(w.T, err)
	for name, role := range Users() {
		if len(existing) == 0 && core.Policy.Snapshot().Roles.Known(role) {
			user := account.NewUser{Email: Email(name), Roles: []string{role}}
			require.NoError(w.T, core.Accounts.AddUser(w.T.Context(), account.CommandLine(), user))
		}
	}
}

func (s *Stack) start(addr string) {
	s.T.Helper()
	listener, err := net.Listen("tcp", addr)
	require.NoError(s.T, err)
	options := s.options
	options.Config, options.Log = s.Config(s.overlays...), cmp.Or(options.Log, dbtest.Log(s.T))
	options.DataDir, options.DatabaseURL = s.Database.Dir, s.Database.URL
	options.Now = s.clock.now
	started, err := server.Start(s.T.Context(), options, listener)
	require.NoError(s.T, err)
	s.Server = started
	s.T.Cleanup(func() { require.NoError(s.T, started.Stop()) })
}

// Restart stops the server unless it is stopped, and starts another at the
// same address, with more overlays on top of the earlier ones.
func (s *Stack) Restart(overlays ...string) {
	s.T.Helper()
	require.NoError(s.T, s.Stop())
	s.overlays = append(s.overlays, overlays...)
	s.start(strings.TrimPrefix(s.URL, "http://"))
}

// Reload puts more overlays in force, as SIGHUP does.
func (s *Stack) Reload(overlays ...string) {
	s.T.Helper()
	s.overlays = append(s.overlays, overlays...)
	require.NoError(s.T, s.Server.Reload(s.T.Context(), s.Config(s.overlays...)))
}

// Replica starts another server on the same PostgreSQL database, with more overlays on top of this one's.
func (s *Stack) Replica(overlays ...string) *Stack {
	s.T.Helper()
	replica := &Stack{World: s.World, options: s.options, overlays: slices.Concat(s.overlays, overlays), clock: s.clock}
	replica.start("127.0.0.1:0")
	return replica
}

// Advance moves the gate's clock on. The job queue keeps real time, so a test
// that jumps past a deadline calls Engine.Expire itself.
func (s *Stack) Advance(d time.Duration) { s.clock.ahead.Add(int64(d)) }

// Stall makes d pass between any two readings of the gate's clock, as in a process that is frozen again and again.
func (s *Stack) Stall(d time.Duration) { s.clock.stride.Store(int64(d)) }

// Actor returns the user as a browser session would, with all scopes.
func (s *Stack) Actor(name string) approval.Actor {
	s.T.Helper()
	user, err := s.DB.User(s.T.Context(), Email(name))
	require.NoError(s.T, err)
	actor, err := engine.WithLoans(s.T.Context(), s.DB.Queries, s.Policy.Snapshot(), user.Actor(), s.DB.Now())
	require.NoError(s.T, err)
	actor.Channel = approval.ChannelPage
	return actor
}

// Token returns a new token of the user's, with all scopes unless some are given.
func (s *Stack) Token(name string, scopes ...approval.Scope) string {
	s.T.Helper()
	return s.NewToken(s.Core, name, scopes...)
}

// NewToken is Stack.Token for any Core on the world's database.
func (w *World) NewToken(core *server.Core, name string, scopes ...approval.Scope) string {
	w.T.Helper()
	if len(scopes) == 0 {
		scopes = approval.Scopes()
	}
	token, err := core.Accounts.CreateToken(w.T.Context(), account.CommandLine(), account.NewToken{Email: Email(name), Scopes: scopes})
	require.NoError(w.T, err)
	return token
}

// WithPassword gives the user Password, and returns their email. Hashing is
// slow, so only tests that sign in pay for it.
func (s *Stack) WithPassword(name string) string {
	s.T.Helper()
	require.NoError(s.T, s.Accounts.SetPassword(s.T.Context(), account.CommandLine(), Email(name), Password))
	return Email(name)
}

// SetRoles replaces the user's roles.
func (s *Stack) SetRoles(name string, roles ...string) {
	s.T.Helper()
	require.NoError(s.T, s.Accounts.SetRoles(s.T.Context(), account.CommandLine(), Email(name), roles))
}
