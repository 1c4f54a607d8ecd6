package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"countersign/internal/live"
)

// Tx is one use case's transaction. Its changes, audit events and jobs commit
// together or not at all.
type Tx struct {
	Queries
	Now time.Time // the one timestamp of all that it records

	events []eventRow
	jobs   []river.InsertManyParams
	topics []live.Topic
}

// Tx runs fn in a transaction, and commits unless it returns an error. On
// SQLite it holds the only writer, so fn must not wait for anything else.
func (db *DB) Tx(ctx context.Context, fn func(*Tx) error) (err error) {
	sqlTx, err := db.writer.BeginTxx(ctx, nil)
	if err != nil {
		return fmt.Errorf("begin: %w", err)
	}
	defer func() {
		if rollbackErr := sqlTx.Rollback(); rollbackErr != nil && !errors.Is(rollbackErr, sql.ErrTxDone) {
			err = errors.Join(err, fmt.Errorf("roll back: %w", rollbackErr))
		}
	}()
	tx := &Tx{Queries: Queries{sqlTx, db.dialect}, Now: db.Now()}
	if err := fn(tx); err != nil {
		return err
	}
	if err := tx.writeEvents(ctx); err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	queues, err := db.insertJobs(ctx, sqlTx.Tx, tx.jobs)
	if err != nil {
		return err
	}
	if err := sqlTx.Commit(); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	db.wake.send(queues)
	db.Hub.Publish(tx.topics...)
	return nil
}

// Enqueue adds a job, to run at the given time or, if that is zero, at once.
func (tx *Tx) Enqueue(args river.JobArgs, at time.Time) {
	tx.jobs = append(tx.jobs, river.InsertManyParams{Args: args, InsertOpts: &river.InsertOpts{ScheduledAt: at}})
}

// Publish wakes the topics' subscribers after the commit.
func (tx *Tx) Publish(topics ...live.Topic) { tx.topics = append(tx.topics, topics...) }

// Lock keeps other transactions that lock any of the same names waiting until
// this one ends. Take a transaction's names in one call, which orders them.
func (tx *Tx) Lock(ctx context.Context, names ...string) error {
	if tx.dialect.lockKey == "" {
		return nil
	}
	keys := make([]int64, len(names))
	for i, name := range names {
		keys[i] = lockKey(name)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if err := tx.exec(ctx, tx.dialect.lockKey, key); err != nil {
			return err
		}
	}
	return nil
}

func lockKey(name string) int64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	return int64(h.Sum64())
}

func (tx *Tx) exec(ctx context.Context, query string, args ...any) error {
	_, err := tx.q.ExecContext(ctx, query, args...)
	return queryError(query, err)
}

// execOne is exec for a statement that must change a row; otherwise it
// returns ErrNotFound.
func (tx *Tx) execOne(ctx context.Context, query string, args ...any) error {
	result, err := tx.q.ExecContext(ctx, query, args...)
	if err != nil {
		return queryError(query, err)
	}
	n, err := result.RowsAffected()
	if err == nil && n == 0 {
		return ErrNotFound
	}
	return queryError(query, err)
}

// execIf is exec for a conditional write; if that changes no row it returns ErrChanged.
func (tx *Tx) execIf(ctx context.Context, query string, args ...any) error {
	err := tx.execOne(ctx, query, args...)
	if errors.Is(err, ErrNotFound) {
		return ErrChanged
	}
	return err
}
