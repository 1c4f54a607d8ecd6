package store

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/jmoiron/sqlx"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"modernc.org/sqlite"
)

// SQLiteFile is the database's name in the data directory.
const SQLiteFile = "countersign.db"

const sqliteReaders = 4

// openSQLite opens one writer, so that transactions take turns instead of
// failing as busy, and a pool of readers that never wait for it.
func (db *DB) openSQLite(dir string) error {
	path := filepath.Join(dir, SQLiteFile)
	writer, err := db.sqlitePool(path, 1, "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)&_pragma=secure_delete(1)")
	if err != nil {
		return err
	}
	readers, err := db.sqlitePool(path, sqliteReaders, "_pragma=query_only(1)")
	if err != nil {
		return err
	}
	db.writer = writer
	db.Queries = Queries{readers, dialect{
		name:       "sqlite",
		river:      riversqlite.New(writer.DB),
		secondsAgo: "datetime('now', 'subsec', '-%d seconds')",
		jsonItems:  "json_each(%s)",
		migrating: func(ctx context.Context) (func() error, error) {
			lock := flock.New(path + ".migrate")
			_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
			return lock.Unlock, err
		},
		serving: func() (func() error, error) { return lockServer(path) },
	}}
	return nil
}

func (db *DB) sqlitePool(path string, size int, settings string) (*sqlx.DB, error) {
	file := url.URL{Path: filepath.ToSlash(path)}
	connector, err := sqlite.NewConnector("file:" + file.EscapedPath() +
		"?_pragma=busy_timeout(10000)&_pragma=case_sensitive_like(1)&" + settings)
	if err != nil {
		return nil, err
	}
	pool := sqlx.NewDb(sql.OpenDB(preparing{connector}), "sqlite")
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	db.closers = append(db.closers, pool.Close)
	return pool, nil
}

func lockServer(path string) (func() error, error) {
	lock := flock.New(path + ".server")
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the database: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another server is using %s; stop it, or use PostgreSQL (--database) to run several", path)
	}
	return lock.Unlock, nil
}

// Backup writes a consistent copy of a live SQLite database to a new or empty file.
func (db *DB) Backup(ctx context.Context, path string) error {
	if _, err := db.writer.ExecContext(ctx, `VACUUM INTO $1`, path); err != nil {
		return fmt.Errorf("copy the database: %w", err)
	}
	return nil
}
