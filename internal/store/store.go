// Package store holds all SQL. One set of queries serves SQLite and
// PostgreSQL; sqlite.go and postgres.go have what differs.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"

	"countersign/internal/approval"
	"countersign/internal/live"
)

// ErrNotFound means that a record does not exist.
var ErrNotFound = errors.New("not found")

// ErrChanged means that a conditional write found its record no longer as it was, or already there.
var ErrChanged = errors.New("changed meanwhile")

// Missing turns ErrNotFound into the refusal that also answers those who may not see a record.
func Missing(err error, what string) error {
	if errors.Is(err, ErrNotFound) {
		return approval.ErrNoSuch(what)
	}
	return err
}

// Options say which database to open.
type Options struct {
	Dir string // holds the SQLite file; created if missing
	URL string // postgres://; empty for SQLite
	Log *slog.Logger
	Now func() time.Time // time.Now if nil
}

// DB is an open, migrated database. Its Queries read outside any transaction.
type DB struct {
	Queries
	Hub *live.Hub

	writer  *sqlx.DB
	log     *slog.Logger
	now     func() time.Time
	jobs    *river.Client[*sql.Tx] // only inserts
	wake    *jobSignal
	closers []func() error
}

// Queries are the reads, which work inside and outside a transaction.
type Queries struct {
	q       sqlx.ExtContext
	dialect dialect
}

// dialect is what the two databases do differently.
type dialect struct {
	name       string // goose's, and the folder of migrations
	river      riverdriver.Driver[*sql.Tx]
	forUpdate  string // ends a SELECT that locks its rows
	skipLocked string // the same, passing over rows that are locked
	lockKey    string // takes a lock on a number until commit; empty where writers take turns anyway
	secondsAgo string // a time in River's columns, %d seconds ago
	jsonItems  string // a table of the items of the JSON array in the text %s
	// migrating keeps other processes from migrating until release is called.
	migrating func(context.Context) (release func() error, err error)
	// serving keeps other servers away; nil where replicas may share the database.
	serving func() (release func() error, err error)
}

// Open connects to the database and brings its schema up to date.
func Open(ctx context.Context, opts Options) (*DB, error) {
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	db := &DB{Hub: live.NewHub(), log: opts.Log, now: opts.Now, wake: newJobSignal()}
	if db.now == nil {
		db.now = time.Now
	}
	if err := db.open(ctx, opts); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (db *DB) open(ctx context.Context, opts Options) (err error) {
	if opts.URL == "" {
		err = db.openSQLite(opts.Dir)
	} else {
		err = db.openPostgres(ctx, opts.URL)
	}
	if err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	if err := db.migrate(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	db.jobs, err = db.newJobClient(&river.Config{})
	return err
}

// Close releases the connections and locks.
func (db *DB) Close() error {
	var errs []error
	for _, release := range slices.Backward(db.closers) {
		errs = append(errs, release())
	}
	db.closers = nil
	return errors.Join(errs...)
}

// Now returns the time, in the precision that the database keeps.
func (db *DB) Now() time.Time { return db.now().UTC().Truncate(time.Microsecond) }

// Ping checks that the database answers.
func (db *DB) Ping(ctx context.Context) error {
	var n int
	return db.get(ctx, &n, `SELECT count(*) FROM settings`)
}

// get scans one row into dest, with sqlx's mapping for structs.
func (q Queries) get(ctx context.Context, dest any, query string, args ...any) error {
	return queryError(query, sqlx.GetContext(ctx, q.q, dest, query, args...))
}

// list scans all rows into the slice at dest.
func (q Queries) list(ctx context.Context, dest any, query string, args ...any) error {
	return queryError(query, sqlx.SelectContext(ctx, q.q, dest, query, args...))
}

// each scans the rows one by one into the places that fields gives for a T.
// The connection is busy meanwhile, so visit must not use the database.
func each[T any](ctx context.Context, q Queries, fields func(*T) []any, visit func(T) error, query string, args ...any) error {
	rows, err := q.q.QueryContext(ctx, query, args...)
	if err != nil {
		return queryError(query, err)
	}
	defer rows.Close()
	for rows.Next() {
		var v T
		if err := rows.Scan(fields(&v)...); err != nil {
			return queryError(query, err)
		}
		if err := visit(v); err != nil {
			return err
		}
	}
	return queryError(query, rows.Err())
}

// all collects the rows of each.
func all[T any](ctx context.Context, q Queries, fields func(*T) []any, query string, args ...any) ([]T, error) {
	var found []T
	err := each(ctx, q, fields, func(v T) error { found = append(found, v); return nil }, query, args...)
	return found, err
}

// one is all for a single row.
func one[T any](ctx context.Context, q Queries, fields func(*T) []any, query string, args ...any) (T, error) {
	var v T
	err := q.q.QueryRowxContext(ctx, query, args...).Scan(fields(&v)...)
	return v, queryError(query, err)
}

func queryError(query string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, sql.ErrNoRows):
		return ErrNotFound
	}
	return fmt.Errorf("query %.48q: %w", strings.Join(strings.Fields(query), " "), err)
}
