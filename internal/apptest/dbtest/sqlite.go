package dbtest

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/store"
)

var migratedFile = sync.OnceValues(func() (file []byte, err error) {
	dir, err := os.MkdirTemp("", "countersign-migrated-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := (Database{Dir: dir}).migrate(); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, store.SQLiteFile))
})

// SQLite returns a new database with its schema in place, since migrating would take much of a short test's time.
func SQLite(t testing.TB) Database {
	t.Helper()
	file, err := migratedFile()
	require.NoError(t, err)
	db := Database{Dir: t.TempDir()}
	require.NoError(t, os.WriteFile(filepath.Join(db.Dir, store.SQLiteFile), file, 0o600))
	return db
}
