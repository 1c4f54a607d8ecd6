package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// Queries are the reads, which work inside and outside a transaction.
type Queries struct {
	q        sqlx.ExtContext
	dialect  *dialect
	patience time.Duration
	line     *line  // for a connection; nil in a transaction, which has one
	batch    *batch // of the transaction, if there is one
}

// run gives a statement its deadline. Every statement goes through it.
func (q Queries) run(ctx context.Context, query string, statement func(context.Context) error) error {
	if err := q.flush(ctx); err != nil {
		return err
	}
	timed := func() error {
		limited, cancel := context.WithTimeout(ctx, allowance(ctx, q.patience))
		defer cancel()
		return classify(ctx, statement(limited))
	}
	if q.line == nil {
		return queryError(query, timed())
	}
	return queryError(query, q.line.do(ctx, timed))
}

// get scans one row into dest, with sqlx's mapping for structs.
func (q Queries) get(ctx context.Context, dest any, query string, args ...any) error {
	return q.run(ctx, query, func(ctx context.Context) error { return sqlx.GetContext(ctx, q.q, dest, query, args...) })
}

// list scans all rows into the slice at dest.
func (q Queries) list(ctx context.Context, dest any, query string, args ...any) error {
	return q.run(ctx, query, func(ctx context.Context) error { return sqlx.SelectContext(ctx, q.q, dest, query, args...) })
}

// each scans the rows one by one into the places that fields gives for a T.
// The connection is busy meanwhile, so visit must not use the database or wait.
func each[T any](ctx context.Context, q Queries, fields func(*T) []any, visit func(T) error, query string, args ...any) error {
	var visitErr error
	err := q.run(ctx, query, func(ctx context.Context) error {
		rows, err := q.q.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for visitErr == nil && rows.Next() {
			var v T
			if err := rows.Scan(fields(&v)...); err != nil {
				return err
			}
			visitErr = visit(v)
		}
		return rows.Err()
	})
	if err != nil {
		return err
	}
	return visitErr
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
	err := q.run(ctx, query, func(ctx context.Context) error { return q.q.QueryRowxContext(ctx, query, args...).Scan(fields(&v)...) })
	return v, err
}

// affect returns how many rows a statement changed.
func (q Queries) affect(ctx context.Context, query string, args ...any) (n int64, err error) {
	err = q.run(ctx, query, func(ctx context.Context) error {
		result, err := q.q.ExecContext(ctx, query, args...)
		if err == nil {
			n, err = result.RowsAffected()
		}
		return err
	})
	return n, err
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
