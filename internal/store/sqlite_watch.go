package store

import (
	"context"
	"sync"
	"time"
)

const watchInterval = time.Second

// watchCommands wakes the hub after another process has written to the SQLite
// file, as `user disable` does. The server's own commits leave data_version as it is.
func (db *DB) watchCommands() {
	ctx, stop := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		var known int64
		for {
			var version int64
			if err := db.writer.GetContext(context.WithoutCancel(ctx), &version, `PRAGMA data_version`); err != nil {
				db.log.Warn("cannot watch for changes made by commands", "error", err)
			} else if version != known {
				known = version
				db.Hub.WakeAll()
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(watchInterval):
			}
		}
	})
	db.closers = append(db.closers, func() error { stop(); wg.Wait(); return nil })
}
