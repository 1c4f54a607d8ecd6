package dbtest

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/store"
)

// Raw connects past the store, for tests that inspect or tamper with tables.
func (d Database) Raw(t testing.TB) *sql.DB {
	t.Helper()
	driver, dsn := "postgres", d.URL
	if d.URL == "" {
		driver, dsn = "sqlite", filepath.Join(d.Dir, store.SQLiteFile)+"?_pragma=busy_timeout(30000)&_txlock=immediate"
	}
	db, err := sql.Open(driver, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}
