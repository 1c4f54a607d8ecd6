// Package dbtest gives tests real databases: SQLite, and a PostgreSQL server
// that it starts from the installed binaries.
package dbtest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/jobs"
	"countersign/internal/store"
)

// Database is a database without records, as the flags --data and --database name it.
type Database struct {
	Dir string
	URL string // empty for SQLite
}

// shared is the one PostgreSQL server of a test binary; starting one takes seconds.
var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Main runs a package's tests, then the cleanups, and stops the server if one
// was started. Call it from TestMain.
func Main(m *testing.M, cleanups ...func() error) {
	code := m.Run()
	if shared.server != nil {
		cleanups = append(cleanups, shared.server.Close)
	}
	for _, cleanup := range cleanups {
		if err := cleanup(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// Each runs the test on both databases, in parallel with other tests.
func Each(t *testing.T, test func(t *testing.T, db Database)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, Postgres(t)) })
}

// Postgres returns a new database on the shared server, with its schema in place as SQLite has.
func Postgres(t testing.TB) Database {
	t.Helper()
	NeedPostgres(t)
	shared.once.Do(func() { shared.err = startShared() })
	require.NoError(t, shared.err)
	url, err := shared.server.copyOf(migrated)
	require.NoError(t, err)
	return Database{Dir: t.TempDir(), URL: url}
}

// migrated names the database on the shared server that the others are copied from.
const migrated = "migrated"

func startShared() (err error) {
	if shared.server, err = StartServer("fsync=off"); err != nil {
		return err
	}
	if err := shared.server.exec("CREATE DATABASE " + migrated); err != nil {
		return err
	}
	return Database{Dir: shared.server.dir, URL: shared.server.url(migrated)}.migrate()
}

func (d Database) migrate() error {
	log := slog.New(slog.DiscardHandler)
	db, err := store.Open(context.Background(), store.Options{Dir: d.Dir, URL: d.URL, Queue: jobs.NewQueue(log), Log: log})
	if err != nil {
		return err
	}
	return db.Close()
}

// DropSchema leaves a new database without any table, for a test that migrates it or loads a dump.
func (d Database) DropSchema(t testing.TB) {
	t.Helper()
	if d.URL == "" {
		require.NoError(t, os.Remove(filepath.Join(d.Dir, store.SQLiteFile)))
		return
	}
	_, err := d.Raw(t).Exec(`DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	require.NoError(t, err)
}

// NeedPostgres skips the test where PostgreSQL is not installed, and fails it in CI.
func NeedPostgres(t testing.TB) {
	t.Helper()
	_, err := binaries()
	need(t, err)
}

func need(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
}

// Open opens and migrates the database until the test ends.
func (d Database) Open(t testing.TB) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), store.Options{Dir: d.Dir, URL: d.URL, Queue: jobs.NewQueue(Log(t)), Log: Log(t)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// Log returns a logger that writes to the test's output.
func Log(t testing.TB) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }
