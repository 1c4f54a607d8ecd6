package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/lib/pq/pqerror"
)

// Requests and jobs share one pool, which neither transactions nor reads can fill alone.
const (
	sharedConnections     = 12
	postgresWriters       = 10
	postgresReaders       = 8
	backgroundConnections = 3 // the queue's own statements, and live updates
	upkeepConnections     = 2
)

func (db *DB) openPostgres(ctx context.Context, rawURL string) error {
	target, err := parsePostgresURL(rawURL)
	if err != nil {
		return err
	}
	plain := connector{target: target, log: db.log, patience: db.patience, drops: new(atomic.Int64)}
	if err := refusePooler(ctx, plain); err != nil {
		if e, ok := errors.AsType[*pq.Error](err); ok && e.Code == pqerror.UndefinedObject {
			return fmt.Errorf("%w; take that parameter out of --database", err)
		}
		return err
	}
	// PostgreSQL itself must end the session of a server that froze inside a
	// transaction, or while a result was on its way. These are set after
	// connecting, since poolers refuse them as startup parameters.
	plain.setup = fmt.Sprintf(`SET idle_in_transaction_session_timeout = %[1]d; SET tcp_user_timeout = %[1]d; SET lock_timeout = %[2]d`,
		(db.patience / 2).Milliseconds(), (db.patience * 9 / 10).Milliseconds())
	// The planner overrates a list's cost, and would spend a second compiling a search that takes a millisecond.
	plain.setup += `; SET jit = off`
	sliced := plain
	sliced.afterBegin = fmt.Sprintf(`; SET LOCAL lock_timeout = %d`, lockSlice.Milliseconds())
	quick := sliced
	quick.patience /= 2

	db.writer = db.postgresPool(sliced, sharedConnections)
	db.background = db.postgresPool(plain, backgroundConnections)
	db.upkeep = db.postgresPool(quick, upkeepConnections)
	db.dialect = &dialect{name: "postgres", jsonItems: "json_array_elements_text(%s::json)", migrating: db.lockPostgresSchema}
	db.admit(db.writer, postgresReaders, postgresWriters)
	if err := db.followClock(ctx); err != nil {
		return err
	}
	db.relay(plain)
	return nil
}

func (db *DB) postgresPool(c connector, size int) pool {
	return db.newPool(sqlx.NewDb(sql.OpenDB(c), "postgres"), size, c.patience)
}

var errPooler = errors.New("--database leads to a pooler in transaction mode, such as PgBouncer with pool_mode = transaction. " +
	"Countersign needs sessions of its own: connect to PostgreSQL directly, or put the pooler in session mode")

// refusePooler asks two connections which backends serve them. A pooler that
// lends backends by the transaction gives both the same, or changes one's.
func refusePooler(ctx context.Context, c connector) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*c.patience) // a database may have to wake up first
	defer cancel()
	probes := sql.OpenDB(c)
	defer func() { err = errors.Join(err, probes.Close()) }()
	var conns [2]*sql.Conn
	for i := range conns {
		if conns[i], err = probes.Conn(ctx); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, conns[i].Close()) }()
	}
	var backends [2]int
	for _, i := range []int{0, 0, 1, 1, 0, 1} {
		var pid int
		// With its semicolon the statement is not prepared, which such a pooler may refuse.
		if err := conns[i].QueryRowContext(ctx, `SELECT pg_backend_pid();`).Scan(&pid); err != nil {
			return err
		}
		if pid == backends[1-i] || backends[i] != 0 && pid != backends[i] {
			return errPooler
		}
		backends[i] = pid
	}
	return nil
}

// lockPostgresSchema holds a transaction open for its lock, while the
// migrations run on other connections. It keeps asking, before and after it has
// the lock, so that only the silence of a frozen process ends the transaction.
func (db *DB) lockPostgresSchema(ctx context.Context) (func() error, error) {
	ctx = allow(ctx, db.patience)
	tx, err := db.upkeep.BeginTxx(ctx, nil)
	if err != nil {
		return nil, err
	}
	q := Queries{q: tx, patience: db.patience}
	ask := func() (locked bool, err error) {
		err = q.get(ctx, &locked, `SELECT pg_try_advisory_xact_lock($1)`, lockKey("schema"))
		return locked, err
	}
	pause := db.patience / 100
	for locked, err := ask(); !locked; locked, err = ask() {
		if err != nil {
			return nil, errors.Join(err, tx.Rollback())
		}
		time.Sleep(pause)
	}
	released := make(chan struct{})
	var keeping sync.WaitGroup
	var lost error
	keeping.Go(func() {
		for lost == nil {
			select {
			case <-released:
				return
			case <-time.After(pause):
				_, lost = ask()
			}
		}
	})
	return func() error {
		close(released)
		keeping.Wait()
		return errors.Join(lost, tx.Rollback())
	}, nil
}
