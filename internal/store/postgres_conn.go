package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/lib/pq"
)

// connector opens lib/pq connections on which no wait is endless.
type connector struct {
	target     target
	log        *slog.Logger
	patience   time.Duration
	drops      *atomic.Int64 // how many connections have fallen silent, in any pool
	setup      string        // statements for each new session
	afterBegin string        // sent along with each BEGIN
}

func (connector) Driver() driver.Driver { return pq.Driver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	plain, err := pq.NewConnectorConfig(c.target.config)
	if err != nil {
		return nil, err
	}
	d := &dialer{connector: c, ctx: ctx, limit: cmp.Or(c.target.config.ConnectTimeout, c.patience)}
	plain.Dialer(d)
	prepared, err := preparing{plain}.connect(ctx)
	if err != nil {
		return nil, err
	}
	d.open = true
	conn := &postgresConn{prepared, c, d.own, c.drops.Load()}
	if c.setup != "" {
		if _, err := conn.ExecContext(ctx, c.setup, nil); err != nil {
			return nil, errors.Join(fmt.Errorf("set the session's timeouts: %w", err), conn.Close())
		}
	}
	return conn, nil
}

// postgresConn tells its socket whose statement is under way.
type postgresConn struct {
	*preparingConn
	from        connector
	socket      *socket
	dropsBefore int64
}

func (c *postgresConn) serve(ctx context.Context) {
	c.socket.ctx, c.socket.limit = ctx, allowance(ctx, c.from.patience)
}

// checked retires a session that is read-only. It would stay so after a
// failover, or after the setting is lifted.
func (c *postgresConn) checked(err error) error {
	if err != nil && errors.Is(reasonFor(err), ErrReadOnly) {
		c.socket.lost.Store(true)
	}
	return err
}

func (c *postgresConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	c.serve(ctx)
	result, err := c.preparingConn.ExecContext(ctx, query, args)
	return result, c.checked(err)
}

func (c *postgresConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	c.serve(ctx)
	rows, err := c.preparingConn.QueryContext(ctx, query, args)
	return rows, c.checked(err)
}

func (c *postgresConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	c.serve(ctx)
	return c.preparingConn.PrepareContext(ctx, query)
}

func (c *postgresConn) Ping(ctx context.Context) error {
	c.serve(ctx)
	return c.preparingConn.Ping(ctx)
}

// BeginTx sends its own BEGIN, so that afterBegin costs no round trip.
func (c *postgresConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	tx, ok := c.driverConn.(driver.Tx)
	if !ok || opts != (driver.TxOptions{}) {
		return nil, fmt.Errorf("cannot begin a transaction with %+v on %T", opts, c.driverConn)
	}
	c.serve(ctx)
	if _, err := c.driverConn.ExecContext(context.Background(), "BEGIN"+c.from.afterBegin, nil); err != nil {
		c.socket.lost.Store(true) // it may be inside the transaction
		return nil, err
	}
	return postgresTx{tx, c, ctx}, nil
}

// IsValid retires every connection once one has fallen silent. What silenced it
// has often silenced the others, and each would take its own time to show that.
func (c *postgresConn) IsValid() bool {
	return !c.socket.lost.Load() && c.from.drops.Load() == c.dropsBefore && c.preparingConn.IsValid()
}

func (c *postgresConn) ResetSession(ctx context.Context) error {
	if !c.IsValid() {
		return driver.ErrBadConn
	}
	return c.preparingConn.ResetSession(ctx)
}

// Close leaves the prepared statements to the end of the session: closing each
// would wait for an answer. A connection that was lost has nothing left to close.
func (c *postgresConn) Close() error {
	if err := c.driverConn.Close(); reasonFor(err) == nil {
		return err
	}
	return nil
}

type postgresTx struct {
	tx   driver.Tx
	conn *postgresConn
	ctx  context.Context
}

// Commit outlasts its caller, since giving up leaves the transaction in doubt.
func (t postgresTx) Commit() error {
	t.conn.serve(context.WithoutCancel(t.ctx))
	return t.tx.Commit()
}

func (t postgresTx) Rollback() error {
	t.conn.serve(t.ctx)
	if err := t.tx.Rollback(); !errors.Is(err, driver.ErrBadConn) {
		return err
	}
	return nil // the transaction ends with its session
}
