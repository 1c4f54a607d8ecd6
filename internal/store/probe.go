package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

// leastFree is the room below which SQLite's disk counts as full.
const leastFree = 1 << 20

// failedWrite is the last transaction that the disk, or a read-only database, refused.
type failedWrite struct {
	reason error
	at     time.Time
}

func (db *DB) noteFailedWrite(err error) {
	for _, reason := range []error{ErrDiskFull, ErrDiskFailed, ErrReadOnly} {
		if errors.Is(err, reason) {
			db.failedWrite.Store(&failedWrite{reason, time.Now()})
		}
	}
}

// Probe checks that the database takes writes. Where the reason is known, its
// error matches ErrNoAnswer, ErrDiskFull, ErrDiskFailed or ErrReadOnly.
func (db *DB) Probe(ctx context.Context) error {
	if free, known := db.FreeBytes(); known && free < leastFree {
		return fmt.Errorf("%w: %d bytes are free", ErrDiskFull, free)
	}
	// A row of its own, so that no other server's probe can hold it up.
	name := "probe " + rand.Text()
	err := db.Upkeep(ctx, func(tx *Tx) error {
		if err := tx.SetSetting(ctx, name, ""); err != nil {
			return err
		}
		return tx.exec(ctx, `DELETE FROM settings WHERE name = $1`, name)
	})
	// A full disk may still take a write as small as that.
	if last := db.failedWrite.Load(); err == nil && last != nil && time.Since(last.at) < db.patience {
		return last.reason
	}
	return err
}

// FreeBytes returns the room on SQLite's disk. PostgreSQL does not tell its own.
func (db *DB) FreeBytes() (free uint64, known bool) {
	if !db.IsSQLite() {
		return 0, false
	}
	return freeBytes(db.dir)
}
