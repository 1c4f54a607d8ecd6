package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"

	"countersign/internal/live"
)

const (
	postgresConnections = 16
	liveChannel         = "countersign_live"
)

func (db *DB) openPostgres(ctx context.Context, rawURL string) error {
	dsn, err := postgresDSN(rawURL)
	if err != nil {
		return err
	}
	connector, err := pq.NewConnector(dsn)
	if err != nil {
		return err
	}
	pool := sqlx.NewDb(sql.OpenDB(preparing{connector}), "postgres")
	pool.SetMaxOpenConns(postgresConnections)
	pool.SetMaxIdleConns(postgresConnections)
	db.closers = append(db.closers, pool.Close)
	db.writer = pool
	db.Queries = Queries{pool, dialect{
		name:       "postgres",
		river:      riverdatabasesql.New(pool.DB),
		forUpdate:  " FOR NO KEY UPDATE",
		skipLocked: " FOR UPDATE SKIP LOCKED",
		lockKey:    "SELECT pg_advisory_xact_lock($1)",
		secondsAgo: "now() - interval '%d seconds'",
		jsonItems:  "json_array_elements_text(%s::json)",
		migrating:  db.lockPostgresSchema,
	}}
	if err := pool.PingContext(ctx); err != nil {
		return err
	}
	db.relay(dsn)
	return nil
}

func postgresDSN(rawURL string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		// The parser's own error would repeat the password.
		return "", errors.New("--database must look like postgres://user:password@host:5432/name, with special characters escaped")
	}
	query := u.Query()
	if !query.Has("sslmode") && os.Getenv("PGSSLMODE") == "" {
		query.Set("sslmode", "prefer") // as psql does
	}
	if !query.Has("connect_timeout") {
		query.Set("connect_timeout", "10")
	}
	u.RawQuery = query.Encode()
	return u.String(), nil
}

// lockPostgresSchema holds a transaction open for its lock, while the
// migrations run on other connections.
func (db *DB) lockPostgresSchema(ctx context.Context) (func() error, error) {
	tx, err := db.writer.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, db.dialect.lockKey, lockKey("schema")); err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	return tx.Commit, nil
}

// relay joins the hub to those of the other processes on this database. It
// notifies after the commit, because a NOTIFY inside a transaction makes all
// such commits wait for each other. Waiters also poll, so a lost one only delays.
func (db *DB) relay(dsn string) {
	relay := live.NewRelay(db.Hub)
	listener := pq.NewListener(dsn, 100*time.Millisecond, 2*time.Second, func(_ pq.ListenerEventType, err error) {
		if err != nil {
			db.log.Warn("live updates from other servers are interrupted", "error", err)
		}
	})
	ctx, stop := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { db.notify(ctx, relay) })
	wg.Go(func() { db.listen(ctx, relay, listener) })
	db.closers = append(db.closers, func() error {
		stop()
		err := listener.Close()
		wg.Wait()
		return err
	})
}

func (db *DB) notify(ctx context.Context, relay *live.Relay) {
	for last := false; !last; {
		last = ctx.Err() != nil
		payloads, err := relay.Next(ctx)
		if len(payloads) > 0 {
			sendCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			_, err = db.writer.ExecContext(sendCtx, `SELECT pg_notify($1, p) FROM unnest($2::text[]) p`, liveChannel, pq.Array(payloads))
			cancel()
		}
		if err != nil {
			db.log.Warn("could not send live updates to other servers", "error", err)
		}
	}
}

func (db *DB) listen(ctx context.Context, relay *live.Relay, listener *pq.Listener) {
	if err := listener.Listen(liveChannel); err != nil && ctx.Err() == nil {
		db.log.Error("cannot listen for live updates from other servers", "error", err)
	}
	for n := range listener.Notify {
		if n == nil { // reconnected
			db.Hub.WakeAll()
		} else if err := relay.Receive(n.Extra); err != nil {
			db.log.Warn("ignored a live update", "error", err)
		}
	}
}
