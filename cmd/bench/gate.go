package main

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/program"
	"countersign/internal/config"
	"countersign/internal/engine"
	"countersign/internal/server"
)

//go:embed bench.yaml
var benchConfig []byte

// clients is how many requesters there are, each with a manager of their own.
const clients = 16

type database string

const (
	postgres database = "postgres"
	sqlite   database = "sqlite"
)

// gate is a running Countersign.
type gate struct {
	*program.Server
	database            database
	yaml                []byte
	site                program.Site
	customers, managers [clients]apptest.Client
}

func newHTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2000}}
}

// startGate starts a server on a new database, or on the SQLite file in dir if one is given.
func (b *bench) startGate(ctx context.Context, db database, dir string) (*gate, error) {
	return b.startConfigured(ctx, benchConfig, db, dir)
}

func (b *bench) startConfigured(ctx context.Context, yaml []byte, db database, dir string) (*gate, error) {
	g := &gate{database: db, yaml: yaml, site: program.Site{Binary: b.Binary, Env: b.shop.env(), Log: os.Stderr}}
	g.site.Env["COUNTERSIGN_LOG_LEVEL"] = "error"
	addr, err := program.FreeAddr()
	if g.site.Dir = cmp.Or(dir, filepath.Join(b.dir, rand.Text())); err == nil {
		err = os.MkdirAll(g.site.Dir, 0o700)
	}
	if err == nil && db == postgres {
		g.site.Database, err = b.postgres.NewDatabase()
	}
	if err != nil {
		return nil, err
	}
	if err := g.site.Configure(yaml); err != nil {
		return nil, err
	}
	if err := g.withCore(ctx, func(core *server.Core) error { return g.addUsers(ctx, core, "http://"+addr) }); err != nil {
		return nil, err
	}
	g.Server, err = g.site.Serve(ctx, addr)
	return g, err
}

// restart kills the server, and starts another at its address once meanwhile has returned.
func (g *gate) restart(ctx context.Context, meanwhile func() error) error {
	if err := errors.Join(g.Kill(), meanwhile()); err != nil {
		return err
	}
	next, err := g.site.Serve(ctx, strings.TrimPrefix(g.URL, "http://"))
	if err == nil {
		g.Server = next
	}
	return err
}

// withCore prepares the database from this process, which is quicker than by commands.
func (g *gate) withCore(ctx context.Context, prepare func(*server.Core) error) error {
	cfg, err := config.Parse(g.yaml, func(name string) (string, bool) { return g.site.Env[name], true })
	if err != nil {
		return err
	}
	core, err := server.Open(ctx, server.Options{Config: cfg, DataDir: g.site.Dir, DatabaseURL: g.site.Database, Log: slog.Default()})
	if err != nil {
		return err
	}
	return errors.Join(prepare(core), core.Close())
}

// addUser adds a user under a new name, and returns their email.
func addUser(ctx context.Context, core *server.Core, role, password string) (string, error) {
	email := apptest.Email(role + "-" + strings.ToLower(rand.Text()[:8]))
	return email, core.Accounts.AddUser(ctx, account.CommandLine(), account.NewUser{Email: email, Roles: []string{role}, Password: password})
}

func newToken(ctx context.Context, core *server.Core, email string) (string, error) {
	return core.Accounts.CreateToken(ctx, account.CommandLine(), account.NewToken{Email: email, Scopes: approval.Scopes()})
}

func (g *gate) addUsers(ctx context.Context, core *server.Core, url string) error {
	for role, users := range map[string]*[clients]apptest.Client{"customer": &g.customers, "manager": &g.managers} {
		shared := newHTTPClient()
		for i := range users {
			email, err := addUser(ctx, core, role, "")
			if err != nil {
				return err
			}
			token, err := newToken(ctx, core, email)
			if err != nil {
				return err
			}
			users[i] = apptest.Client{URL: url, Token: token, HTTP: shared}
		}
	}
	return nil
}

func (g *gate) contender() *contender {
	return &contender{name: "Countersign, " + string(g.database), server: g.Server, databaseURL: g.site.Database, door: g}
}

func (g *gate) start(ctx context.Context, client int, conversation, message string) (pause, error) {
	run, err := g.customers[client].Waiting().Send(ctx, apptest.NewRun{Agent: "support", ConversationID: conversation, Message: message})
	if err == nil && run.Status != approval.RunPaused {
		err = fmt.Errorf("the run is %s, not paused: %s", run.Status, run.Error)
	}
	return pause{run.ConversationID, run.ID}, err
}

func (g *gate) approve(ctx context.Context, client int, p pause) (string, error) {
	run, err := g.managers[client].Waiting().Resume(ctx, p.id, map[string]engine.NewReview{engine.Rest: apptest.Approve()})
	return run.Text, err
}

func (g *gate) propose(ctx context.Context, tool, arguments string) (approval.Call, error) {
	return g.customers[0].Propose(ctx, apptest.NewCall{Agent: "billing", Tool: tool, Arguments: approval.Arguments(arguments)})
}
