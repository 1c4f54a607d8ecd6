package store

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// write is a statement that changes one table, and whose result nobody waits for.
type write struct {
	table      string
	statement  string
	args       []any
	mustChange bool
}

// batch is the writes that a PostgreSQL transaction has yet to send. They go as one
// statement, before the next that could tell the difference, or else at the commit.
type batch struct {
	writes []write
	failed error // keeps the transaction from committing
}

// later is exec for a write to one table, which may wait for the batch.
func (tx *Tx) later(ctx context.Context, table, statement string, args ...any) error {
	if tx.IsSQLite() { // it has no round trips to save
		return tx.exec(ctx, statement, args...)
	}
	return tx.add(ctx, write{table, statement, args, false})
}

// laterIf is later for a conditional write. If that changes no row, the whole transaction fails with ErrChanged.
func (tx *Tx) laterIf(ctx context.Context, table, statement string, args ...any) error {
	if tx.IsSQLite() {
		return tx.execIf(ctx, statement, args...)
	}
	return tx.add(ctx, write{table, statement, args, true})
}

func (tx *Tx) add(ctx context.Context, w write) error {
	// The parts of one statement do not see each other's changes, so none may name the table of an
	// earlier one. Nor may a table that is written here have a trigger that reads another such table.
	if slices.ContainsFunc(tx.batch.writes, func(earlier write) bool { return strings.Contains(w.statement, earlier.table) }) {
		if err := tx.flush(ctx); err != nil {
			return err
		}
	}
	for i, arg := range w.args { // they point into records that may yet change
		var err error
		if w.args[i], err = driver.DefaultParameterConverter.ConvertValue(arg); err != nil {
			return queryError(w.statement, err)
		}
	}
	tx.batch.writes = append(tx.batch.writes, w)
	return nil
}

// reading returns queries for a statement that reads only the given tables, and so need not wait for writes to others.
func (q Queries) reading(tables ...string) Queries {
	if q.batch != nil && !slices.ContainsFunc(q.batch.writes, func(w write) bool { return slices.Contains(tables, w.table) }) {
		q.batch = nil
	}
	return q
}

// flush sends the batch.
func (q Queries) flush(ctx context.Context) error {
	b := q.batch
	if b == nil {
		return nil
	}
	if writes := b.writes; len(writes) > 0 && b.failed == nil {
		b.writes = nil
		b.failed = q.send(ctx, writes)
	}
	return b.failed
}

func (q Queries) send(ctx context.Context, writes []write) error {
	var unchanged string
	statement, args := merge(writes)
	if err := q.get(ctx, &unchanged, statement, args...); err != nil {
		tables := make([]string, len(writes))
		for i, w := range writes {
			tables[i] = w.table
		}
		return fmt.Errorf("write to %s: %w", strings.Join(tables, ", "), err)
	}
	if unchanged != "" {
		return fmt.Errorf("write to %s: %w", unchanged, ErrChanged)
	}
	return nil
}

// merge returns one statement that makes all the writes. It selects the table of one that had to change a row and did not.
func merge(writes []write) (statement string, args []any) {
	parts, checks := make([]string, len(writes)), ""
	for i, w := range writes {
		name, text := "write_"+w.table, renumber(w.statement, len(args))
		if w.mustChange {
			text += " RETURNING 1"
			checks += "CASE WHEN NOT EXISTS (TABLE " + name + ") THEN '" + w.table + "' END, "
		}
		parts[i], args = name+" AS ("+text+")", append(args, w.args...)
	}
	return "WITH " + strings.Join(parts, ", ") + " SELECT coalesce(" + checks + "'')", args
}

// renumber moves a statement's placeholders up. It must have no other dollar sign.
func renumber(statement string, by int) string {
	var moved []byte
	for {
		before, after, found := strings.Cut(statement, "$")
		if moved = append(moved, before...); !found {
			return string(moved)
		}
		statement = strings.TrimLeft(after, "0123456789")
		n := 0
		for _, digit := range after[:len(after)-len(statement)] {
			n = 10*n + int(digit-'0')
		}
		moved = strconv.AppendInt(append(moved, '$'), int64(n+by), 10)
	}
}
