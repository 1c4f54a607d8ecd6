package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"countersign/internal/turn"
)

// Tx runs fn in a transaction, and commits unless it returns an error.
//
// fn may run more than once: a transaction that meets a busy lock is rolled
// back, waits without a connection, and starts again. So fn must set its
// results afresh, and leave its inputs as they are. It must not wait for
// anything else: on SQLite it holds the only writer, and PostgreSQL ends a
// transaction that falls silent.
//
// A transaction that fails with approval.ErrNoDatabase may have committed, and
// only its answer be lost. Tx never repeats such a one.
func (db *DB) Tx(ctx context.Context, fn func(*Tx) error) error {
	try := func(yieldTo *lockLines) error {
		return db.writing.do(ctx, func() error { return db.try(ctx, db.writer, yieldTo, fn) })
	}
	err := try(db.locks)
	for lock, held := heldLock(err); held; lock, held = heldLock(err) {
		turn.StepAside(ctx) // so that one held lock does not stop its user's other requests
		err = db.locks.retry(ctx, lock, func() error { return try(nil) })
		turn.Resume(ctx)
	}
	return err
}

// Upkeep is Tx for short housekeeping that must go on however busy the server
// is. It waits in no line, has connections of its own, and gives up sooner.
func (db *DB) Upkeep(ctx context.Context, fn func(*Tx) error) error {
	for began := time.Now(); ; {
		err := db.try(ctx, db.upkeep, nil, fn)
		if !errors.Is(err, errLocked) || time.Since(began) >= db.upkeep.patience {
			return err
		}
	}
}

// try runs the transaction once.
func (db *DB) try(ctx context.Context, p pool, yieldTo *lockLines, fn func(*Tx) error) (err error) {
	defer func() { db.noteFailedWrite(err) }()
	// The context of BEGIN governs the whole transaction, so it can have no deadline.
	txCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(allowance(ctx, p.patience), cancel)
	sqlTx, err := p.BeginTxx(txCtx, nil)
	if !timer.Stop() {
		err = context.DeadlineExceeded
	}
	if err != nil {
		return fmt.Errorf("begin: %w", classify(ctx, err))
	}
	defer func() {
		if rollbackErr := sqlTx.Rollback(); rollbackErr != nil && !errors.Is(rollbackErr, sql.ErrTxDone) {
			err = errors.Join(err, fmt.Errorf("roll back: %w", rollbackErr))
		}
	}()
	tx := &Tx{Queries: Queries{q: sqlTx, dialect: db.dialect, patience: p.patience, batch: &batch{}}, Now: db.Now(), raw: sqlTx.Tx, yieldTo: yieldTo}
	if err := cmp.Or(fn(tx), tx.yielded); err != nil {
		return err
	}
	return db.commit(ctx, tx)
}

func (db *DB) commit(ctx context.Context, tx *Tx) error {
	if err := cmp.Or(tx.writeEvents(ctx), tx.flush(ctx)); err != nil {
		return fmt.Errorf("write the change and the audit log: %w", err)
	}
	start, err := db.insertJobs(ctx, tx)
	if err != nil {
		return err
	}
	err = tx.raw.Commit()
	// Also after an error, which may only mean that the answer was lost.
	start(err == nil)
	db.Hub.Publish(tx.topics...)
	if err != nil {
		return fmt.Errorf("commit: %w", classify(ctx, err))
	}
	return nil
}
