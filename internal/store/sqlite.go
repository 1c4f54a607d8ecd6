package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/jmoiron/sqlx"
	"modernc.org/sqlite"
)

// SQLiteFile is the database's name in the data directory.
const SQLiteFile = "countersign.db"

const sqliteReaders = 4

// openSQLite opens one writer, so that transactions take turns instead of
// failing as busy, and a pool of readers that never wait for it.
func (db *DB) openSQLite() error {
	path := filepath.Join(db.dir, SQLiteFile)
	writer, err := db.sqlitePool(path, 1, "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)&_pragma=secure_delete(1)")
	if err != nil {
		return err
	}
	readers, err := db.sqlitePool(path, sqliteReaders, "_pragma=query_only(1)")
	if err != nil {
		return err
	}
	db.writer, db.upkeep, db.background = writer, writer, writer
	db.dialect = &dialect{
		name:      "sqlite",
		jsonItems: "json_each(%s)",
		migrating: func(ctx context.Context) (func() error, error) {
			lock := flock.New(path + ".migrate")
			_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
			return lock.Unlock, err
		},
	}
	db.admit(readers, sqliteReaders, 1)
	return nil
}

func (db *DB) sqlitePool(path string, size int, settings string) (pool, error) {
	connector, err := sqlite.NewConnector(fmt.Sprintf("%s?_pragma=busy_timeout(%d)&_pragma=case_sensitive_like(1)&%s",
		sqliteURL(path), db.patience.Milliseconds(), settings))
	if err != nil {
		return pool{}, err
	}
	return db.newPool(sqlx.NewDb(sql.OpenDB(preparing{connector}), "sqlite"), size, db.patience), nil
}

func sqliteURL(path string) string {
	return "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()
}

// Serve makes this process a server of the database. On SQLite there can be only one.
func (db *DB) Serve(context.Context) error {
	if !db.IsSQLite() {
		return nil
	}
	path := filepath.Join(db.dir, SQLiteFile)
	lock := flock.New(path + ".server")
	locked, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("lock the database: %w", err)
	}
	if !locked {
		return fmt.Errorf("another server is using %s; stop it, or use PostgreSQL (--database) to run several", path)
	}
	db.closers = append(db.closers, lock.Unlock)
	db.watchCommands()
	return nil
}

// Backup writes a consistent copy of a live SQLite database to a new or empty file,
// and marks it, so that its first server knows that it was restored.
func (db *DB) Backup(ctx context.Context, path string) error {
	if _, err := db.on(db.writer).affect(allow(ctx, wholeDatabase), `VACUUM INTO $1`, path); err != nil {
		return fmt.Errorf("copy the database: %w", err)
	}
	copied, err := sql.Open("sqlite", sqliteURL(path))
	if err == nil {
		_, err = copied.ExecContext(ctx, setSetting, restoreSetting, RestoreNeeded)
		err = errors.Join(err, copied.Close())
	}
	if err != nil {
		return fmt.Errorf("mark the copy: %w", err)
	}
	return nil
}
