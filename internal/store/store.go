// Package store holds all SQL. One set of queries serves SQLite and
// PostgreSQL; sqlite.go and postgres.go have what differs.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"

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
	Dir      string // holds the SQLite file; created if missing
	URL      string // postgres://; empty for SQLite
	Queue    Queue  // without one, no job can be added
	Log      *slog.Logger
	Now      func() time.Time // for tests and the demo, in place of time.Now
	Patience time.Duration    // with an ordinary statement; 10 s if zero
}

// DB is an open, migrated database. Its Queries read outside any transaction.
type DB struct {
	Queries
	Queue
	Hub *live.Hub

	writer, upkeep, background pool // one and the same on SQLite
	writing                    *line
	locks                      *lockLines
	failedWrite                atomic.Pointer[failedWrite]

	dir     string
	log     *slog.Logger
	now     func() time.Time
	offset  atomic.Int64 // of the database's clock from this machine's
	closers []func() error
}

// dialect is what the two databases do differently.
type dialect struct {
	name      string // goose's, and the folder of migrations
	jsonItems string // a table of the items of the JSON array in the text %s
	// migrating keeps other processes from migrating until release is called.
	migrating func(context.Context) (release func() error, err error)
}

// IsSQLite reports whether the database is SQLite, and not PostgreSQL.
func (q Queries) IsSQLite() bool { return q.dialect.name == "sqlite" }

// Open connects to the database and brings its schema up to date.
func Open(ctx context.Context, opts Options) (*DB, error) {
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	db := &DB{Queue: opts.Queue, Hub: live.NewHub(), dir: opts.Dir, log: opts.Log, now: opts.Now}
	db.patience = cmp.Or(opts.Patience, defaultPatience)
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
		err = db.openSQLite()
	} else {
		err = db.openPostgres(ctx, opts.URL)
	}
	if err != nil {
		return fmt.Errorf("open the database: %w", err)
	}
	if err := db.migrate(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

// pool is connections, and how long a statement on them may take.
type pool struct {
	*sqlx.DB
	patience time.Duration
}

func (db *DB) newPool(conns *sqlx.DB, size int, patience time.Duration) pool {
	conns.SetMaxOpenConns(size)
	conns.SetMaxIdleConns(size)
	db.closers = append(db.closers, conns.Close)
	return pool{conns, patience}
}

// admit sets how many reads and transactions go on at once. The rest wait in
// lines of ours, since database/sql serves its waiters in no order.
func (db *DB) admit(readers pool, reads, transactions int) {
	db.q, db.line = readers.DB, newLine("a connection", reads, db.patience)
	db.writing = newLine("a connection", transactions, db.patience)
	db.locks = &lockLines{patience: db.patience, byLock: map[string]*lockLine{}}
}

// on returns queries that go straight to a pool.
func (db *DB) on(p pool) Queries { return Queries{q: p.DB, dialect: db.dialect, patience: p.patience} }

// every repeats a task until the database is closed.
func (db *DB) every(interval time.Duration, task func(context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { repeat(ctx, interval, task) })
	db.closers = append(db.closers, func() error { stop(); wg.Wait(); return nil })
}

func repeat(ctx context.Context, interval time.Duration, task func(context.Context)) {
	for ctx.Err() == nil {
		task(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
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
