package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"time"
)

func withDatabase(driver, dsn string, use func(*sql.DB) error) error {
	db, err := sql.Open(driver, dsn)
	if err != nil {
		return err
	}
	db.SetMaxIdleConns(clients)
	if driver == "sqlite" {
		db.SetMaxOpenConns(1)
	}
	return errors.Join(use(db), db.Close())
}

// growth returns how much a PostgreSQL query's one number grows during work.
func growth(ctx context.Context, url, query string, work func() error) (grown int64, err error) {
	err = withDatabase("postgres", url, func(db *sql.DB) error {
		var before, after int64
		err := errors.Join(db.QueryRowContext(ctx, query).Scan(&before), work(), db.QueryRowContext(ctx, query).Scan(&after))
		grown = after - before
		return err
	})
	return grown, err
}

// floor counts the commits of a cycle, and times as many that each insert one small row.
func (b *bench) floor(ctx context.Context, c *contender) error {
	var took []time.Duration
	transactions, err := growth(ctx, c.databaseURL, `SELECT txid_current()`, func() (err error) {
		took, _, err = b.round(ctx, c, clients)
		return err
	})
	if err != nil {
		return err
	}
	commits := float64(transactions) / float64(len(took))
	for _, db := range []struct {
		name        database
		driver, dsn string
	}{
		{postgres, "postgres", c.databaseURL},
		{sqlite, "sqlite", filepath.Join(b.dir, "floor.db") + "?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"},
	} {
		err := withDatabase(db.driver, db.dsn, func(pool *sql.DB) error {
			rate, err := b.commitRate(ctx, pool)
			report("Floor, "+string(db.name), "%.0f cycles/s: %.0f bare commits/s, at %.1f a cycle", rate/commits, rate, commits)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) commitRate(ctx context.Context, db *sql.DB) (float64, error) {
	if _, err := db.ExecContext(ctx, `CREATE TABLE floor (n INTEGER)`); err != nil {
		return 0, err
	}
	_, rate, err := b.repeat(clients, func(int) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO floor VALUES (1)`)
		return errors.Join(err, tx.Commit())
	})
	return rate, err
}

// storedBytes sums every row of every table, as it would be without compression.
const storedBytes = `
	SELECT coalesce(sum((xpath('//n/text()', query_to_xml(
		format('SELECT coalesce(sum(octet_length(t::text)), 0) AS n FROM %I t', tablename), false, true, '')))[1]::text::bigint), 0)
	FROM pg_tables WHERE schemaname = 'public'`

func (b *bench) storage(ctx context.Context) error {
	return b.withContenders(ctx, func(all []*contender) error {
		for _, c := range all {
			if c.databaseURL == "" {
				continue
			}
			short, shortErr := b.stored(ctx, c, 10)
			long, longErr := b.stored(ctx, c, 100)
			if err := errors.Join(shortErr, longErr); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			report(c.name, "%d kB for a conversation of 10 cycles, %d kB for one of 100: %.1fx", short/1000, long/1000, float64(long)/float64(short))
		}
		return nil
	})
}

func (b *bench) stored(ctx context.Context, c *contender, cycles int) (int64, error) {
	return growth(ctx, c.databaseURL, storedBytes, func() (err error) {
		conversation := ""
		for range cycles {
			if conversation, err = b.cycle(ctx, c, 0, conversation); err != nil {
				return err
			}
		}
		time.Sleep(2 * time.Second) // for the events to be sealed
		return b.shop.closeLedger(cycles)
	})
}
