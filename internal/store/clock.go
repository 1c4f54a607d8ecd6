package store

import (
	"context"
	"time"
)

// All servers keep PostgreSQL's time. Each measures how far its own clock is
// from that, so that asking the time costs no round trip.
const clockCheck = time.Second

// Now returns the database's time, in the precision that it keeps. Options.Now moves it.
func (db *DB) Now() time.Time { return db.now().Add(db.ClockOffset()).UTC().Truncate(time.Microsecond) }

// QueueTime returns the database's time, by which jobs fall due. Options.Now does not move it.
func (db *DB) QueueTime() time.Time { return time.Now().Add(db.ClockOffset()) }

// ClockOffset returns how far the database's clock is ahead of this machine's.
func (db *DB) ClockOffset() time.Duration { return time.Duration(db.offset.Load()) }

// followClock measures the offset now, and from then on.
func (db *DB) followClock(ctx context.Context) error {
	if err := db.measureOffset(ctx); err != nil {
		return err
	}
	db.every(clockCheck, func(ctx context.Context) {
		if err := db.measureOffset(ctx); err != nil && ctx.Err() == nil {
			db.log.Debug("could not read the database's clock", "error", err) // the health check reports an outage
		}
	})
	return nil
}

// measureOffset corrects the offset only as far as an answer proves it wrong.
// The database read its clock between our question and its answer, so a slow
// answer proves little, and clocks that agree keep an offset of zero.
func (db *DB) measureOffset(ctx context.Context) error {
	var theirs time.Time
	asked := time.Now()
	if err := db.on(db.upkeep).get(ctx, &theirs, `SELECT now()`); err != nil {
		return err
	}
	least, most := time.Until(theirs), theirs.Sub(asked)
	db.offset.Store(int64(min(max(db.ClockOffset(), least), most)))
	return nil
}
