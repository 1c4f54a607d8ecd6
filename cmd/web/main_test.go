package main

import (
	"bytes"
	"context"
	"log"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/program"
	"countersign/internal/config"
)

// binary builds the program the first time that a test needs it.
var binary func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "countersign-test-")
	if err != nil {
		log.Fatal(err)
	}
	binary = sync.OnceValues(func() (string, error) { return program.Build(dir) })
	dbtest.Main(m, func() error { return os.RemoveAll(dir) })
}

// printed is how a command ended.
type printed struct {
	status         int
	stdout, stderr string
}

// typed runs a command line in this process.
func typed(t *testing.T, stdin string, args ...string) printed {
	var stdout, stderr bytes.Buffer
	status := run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	return printed{status, stdout.String(), stderr.String()}
}

// installation is the built program in a world, with a token for each user.
type installation struct {
	*apptest.World
	site   program.Site
	tokens map[string]string
}

// installEmpty adds no users.
func installEmpty(t *testing.T, db dbtest.Database, overlays ...string) *installation {
	path, err := binary()
	require.NoError(t, err)
	in := &installation{World: apptest.NewWorld(t, db, config.OpenAICompatible), tokens: map[string]string{}}
	in.site = program.Site{Binary: path, Dir: db.Dir, Database: db.URL, Env: in.Env, Log: t.Output()}
	require.NoError(t, in.site.Configure(in.ConfigText(overlays...)))
	return in
}

func install(t *testing.T, db dbtest.Database, overlays ...string) *installation {
	in := installEmpty(t, db, overlays...)
	for _, name := range []string{"customer", "manager", "manager2", "director", "auditor"} {
		token, err := in.site.NewUser(apptest.Email(name), apptest.Users()[name])
		require.NoError(t, err)
		in.tokens[name] = token
	}
	return in
}

// serve starts a server that lasts until the test ends, at a free address unless one is given.
func (in *installation) serve(addr string) *program.Server {
	var err error
	if addr == "" {
		addr, err = program.FreeAddr()
		require.NoError(in.T, err)
	}
	ctx, cancel := context.WithTimeout(in.T.Context(), apptest.Patience)
	defer cancel()
	server, err := in.site.Serve(ctx, strings.TrimPrefix(addr, "http://"))
	require.NoError(in.T, err)
	in.T.Cleanup(func() { require.NoError(in.T, server.Kill()) })
	return server
}

func (in *installation) as(name string, server *program.Server) apptest.Client {
	return apptest.Client{URL: server.URL, Token: in.tokens[name]}
}
