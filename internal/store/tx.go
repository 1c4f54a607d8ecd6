package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"countersign/internal/live"
)

// Tx is one use case's transaction. Its changes, audit events and jobs commit
// together or not at all.
type Tx struct {
	Queries
	Now time.Time // the one timestamp of all that it records

	raw     *sql.Tx
	yieldTo *lockLines // on a first try
	yielded error      // if set, it lacks a lock and must not commit
	events  []eventRow
	jobs    []Job
	topics  []live.Topic
}

// Publish wakes the topics' subscribers after the commit.
func (tx *Tx) Publish(topics ...live.Topic) { tx.topics = append(tx.topics, topics...) }

func (tx *Tx) exec(ctx context.Context, query string, args ...any) error {
	_, err := tx.affect(ctx, query, args...)
	return err
}

// execOne is exec for a statement that must change a row; otherwise it
// returns ErrNotFound.
func (tx *Tx) execOne(ctx context.Context, query string, args ...any) error {
	n, err := tx.affect(ctx, query, args...)
	if err == nil && n == 0 {
		return ErrNotFound
	}
	return err
}

// execIf is exec for a conditional write; if that changes no row it returns ErrChanged.
func (tx *Tx) execIf(ctx context.Context, query string, args ...any) error {
	err := tx.execOne(ctx, query, args...)
	if errors.Is(err, ErrNotFound) {
		return ErrChanged
	}
	return err
}
