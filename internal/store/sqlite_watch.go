package store

import (
	"context"
	"time"
)

const watchInterval = time.Second

// watchCommands wakes the hub after another process has written to the SQLite
// file, as `user disable` does. The server's own commits leave data_version as it is.
func (db *DB) watchCommands() {
	var known int64
	db.every(watchInterval, func(ctx context.Context) {
		var version int64
		if err := db.on(db.writer).get(ctx, &version, `PRAGMA data_version`); err != nil && ctx.Err() == nil {
			db.log.Warn("cannot watch for changes made by commands", "error", err)
		} else if version != known {
			known = version
			db.Hub.WakeAll()
		}
	})
}
