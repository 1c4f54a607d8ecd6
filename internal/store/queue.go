package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// JobArgs are what a job is about. They hold only ids.
type JobArgs interface{ Kind() string }

// Job is work that follows a transaction.
type Job struct {
	Args JobArgs
	At   time.Time // zero for at once
}

// Queue keeps jobs in tables of its own. Package jobs has it.
type Queue interface {
	// Attach creates or updates those tables, while no other process migrates.
	Attach(context.Context, *DB) error
	// Insert adds jobs to a transaction. start is called after its commit, also one that failed.
	Insert(context.Context, *sql.Tx, []Job) (start func(committed bool), err error)
	// FailedJobs returns the latest jobs that wait for another try or were given up.
	FailedJobs(ctx context.Context, limit int) ([]FailedJob, error)
	// RetryJob makes a job run again now.
	RetryJob(ctx context.Context, id int64) error
}

// FailedJob is a job whose last attempt failed.
type FailedJob struct {
	ID       int64
	Kind     string
	Args     []byte // as JSON
	Attempts int
	Error    string
	At       time.Time
	GivenUp  bool // otherwise it will be tried again by itself
}

// QueuePool returns the connections for the queue's own statements.
func (db *DB) QueuePool() *sql.DB { return db.background.DB.DB }

// ExecOnQueue runs a statement on the queue's tables, which only it knows.
func (tx *Tx) ExecOnQueue(ctx context.Context, statement string, args ...any) error {
	return tx.exec(ctx, statement, args...)
}

// CountOnQueue is ExecOnQueue for a query that gives one number.
func (tx *Tx) CountOnQueue(ctx context.Context, query string, args ...any) (n int, err error) {
	err = tx.get(ctx, &n, query, args...)
	return n, err
}

// Enqueue adds a job, to run at the given time or, if that is zero, at once.
func (tx *Tx) Enqueue(args JobArgs, at time.Time) { tx.jobs = append(tx.jobs, Job{args, at}) }

func (db *DB) insertJobs(ctx context.Context, tx *Tx) (start func(committed bool), err error) {
	switch {
	case len(tx.jobs) == 0:
		return func(bool) {}, nil
	case db.Queue == nil:
		return nil, errors.New("enqueue: the database was opened without a queue")
	}
	limited, cancel := context.WithTimeout(ctx, allowance(ctx, tx.patience))
	defer cancel()
	if start, err = db.Insert(limited, tx.raw, tx.jobs); err != nil {
		return nil, classify(ctx, fmt.Errorf("enqueue: %w", err))
	}
	return start, nil
}
