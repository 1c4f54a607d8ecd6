package dbtest

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/jobs"
	"countersign/internal/store"
)

const sqliteFile = "countersign.db"

var migratedFile = sync.OnceValues(func() (file []byte, err error) {
	dir, err := os.MkdirTemp("", "countersign-migrated-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	log := slog.New(slog.DiscardHandler)
	db, err := store.Open(context.Background(), store.Options{Dir: dir, Queue: jobs.NewQueue(log), Log: log})
	if err != nil {
		return nil, err
	}
	if err := db.Close(); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, sqliteFile))
})

// SQLite returns a new database with its schema in place, since migrating would take much of a short test's time.
func SQLite(t testing.TB) Database {
	t.Helper()
	file, err := migratedFile()
	require.NoError(t, err)
	db := Database{Dir: t.TempDir()}
	require.NoError(t, os.WriteFile(filepath.Join(db.Dir, sqliteFile), file, 0o600))
	return db
}
