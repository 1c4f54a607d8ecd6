package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// maxPrepared bounds a connection's statements, since filters vary their text.
const maxPrepared = 400

// bareLimit is a LIMIT whose value SQLite would plan for, anew at each use. It
// cannot see through a sum. River fetches its jobs with one.
var bareLimit = regexp.MustCompile(`LIMIT \?\d+`)

var isRead = regexp.MustCompile(`^\s*(SELECT|WITH)\b`)

// preparing makes each connection prepare a statement once and keep it. Neither
// driver does, and parsing and planning cost more than running our small queries.
type preparing struct{ driver.Connector }

type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

type driverStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func (p preparing) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (p preparing) connect(ctx context.Context) (*preparingConn, error) {
	conn, err := p.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	full, ok := conn.(driverConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("driver connection %T lacks context support", conn), conn.Close())
	}
	return &preparingConn{full, map[string]driverStmt{}}, nil
}

type preparingConn struct {
	driverConn
	prepared map[string]driverStmt
}

// statement returns nil for a query that is better sent as it is. One without
// arguments may be a script of several statements, or a command that runs once.
func (c *preparingConn) statement(ctx context.Context, query string, args []driver.NamedValue) (driverStmt, error) {
	if stmt, ok := c.prepared[query]; ok || len(c.prepared) >= maxPrepared {
		return stmt, nil
	}
	if len(args) == 0 && (!isRead.MatchString(query) || strings.Contains(query, ";")) {
		return nil, nil
	}
	stmt, err := c.PrepareContext(ctx, bareLimit.ReplaceAllString(query, "$0 + 0"))
	if err != nil {
		return nil, err
	}
	full, ok := stmt.(driverStmt)
	if !ok {
		return nil, stmt.Close()
	}
	c.prepared[query] = full
	return full, nil
}

func (c *preparingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	stmt, err := c.statement(ctx, query, args)
	if err != nil {
		return nil, err
	}
	if stmt == nil {
		return c.driverConn.ExecContext(ctx, query, args)
	}
	return stmt.ExecContext(ctx, args)
}

func (c *preparingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	stmt, err := c.statement(ctx, query, args)
	if err != nil {
		return nil, err
	}
	if stmt == nil {
		return c.driverConn.QueryContext(ctx, query, args)
	}
	return stmt.QueryContext(ctx, args)
}

// CheckNamedValue keeps the driver's own conversion of arguments.
func (c *preparingConn) CheckNamedValue(v *driver.NamedValue) error {
	if checker, ok := c.driverConn.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(v)
	}
	return driver.ErrSkip
}

// Close finalizes the statements first: SQLite keeps its file open for them.
func (c *preparingConn) Close() error {
	var errs []error
	for _, stmt := range c.prepared {
		errs = append(errs, stmt.Close())
	}
	return errors.Join(append(errs, c.driverConn.Close())...)
}
