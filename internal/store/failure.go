package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/lib/pq"
	"github.com/lib/pq/pqerror"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"countersign/internal/approval"
)

// The reasons for which a database is unavailable. Their words hold no secret.
var (
	ErrNoAnswer   = errors.New("the database does not answer")
	ErrDiskFull   = errors.New("the database's disk is full")
	ErrReadOnly   = errors.New("the database is read-only")
	ErrDiskFailed = errors.New("the database cannot use its disk, which may be full")
	errLocked     = errors.New("another session holds a lock")
)

// reasonFor returns why the database is unavailable, or nil if err is of another kind.
func reasonFor(err error) error {
	if e, ok := errors.AsType[*pq.Error](err); ok {
		return postgresReason(e.Code)
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return sqliteReason(e.Code())
	}
	// A context's deadline is a net.Error too.
	_, network := errors.AsType[net.Error](err)
	hungUp := errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if network || hungUp {
		return ErrNoAnswer
	}
	return nil
}

func postgresReason(code pqerror.Code) error {
	switch code {
	case pqerror.DiskFull:
		return ErrDiskFull
	case pqerror.IOError:
		return ErrDiskFailed
	case pqerror.ReadOnlySQLTransaction:
		return ErrReadOnly
	case pqerror.LockNotAvailable:
		return errLocked
	}
	passing := []pqerror.Class{pqerror.ClassConnectionException, pqerror.ClassInsufficientResources, pqerror.ClassOperatorIntervention}
	if slices.Contains(passing, code.Class()) {
		return ErrNoAnswer
	}
	return nil
}

func sqliteReason(extendedCode int) error {
	switch extendedCode & 0xff {
	case sqlite3.SQLITE_FULL:
		return ErrDiskFull
	case sqlite3.SQLITE_IOERR:
		return ErrDiskFailed
	case sqlite3.SQLITE_READONLY:
		return ErrReadOnly
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_INTERRUPT:
		return ErrNoAnswer
	}
	return nil
}

// classify marks an error that says nothing about the request, only that the
// database is unavailable.
func classify(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	reason := reasonFor(err)
	if reason == nil {
		return err
	}
	return fmt.Errorf("%w: %w: %w", approval.ErrNoDatabase, reason, err)
}
