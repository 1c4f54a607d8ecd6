package store

import (
	"context"
	"sync"
	"time"

	"github.com/lib/pq"

	"countersign/internal/live"
)

const liveChannel = "countersign_live"

// relay joins the hub to those of the other processes on this database. It
// notifies after the commit, because a NOTIFY inside a transaction makes all
// such commits wait for each other. Waiters also poll, so a lost one only delays.
func (db *DB) relay(c connector) {
	relay := live.NewRelay(db.Hub)
	ctx, stop := context.WithCancel(context.Background())
	sockets := &dialer{connector: c, ctx: ctx, limit: db.patience / 2}
	listener := pq.NewDialListener(sockets, c.target.dsn, 100*time.Millisecond, 2*time.Second, func(_ pq.ListenerEventType, err error) {
		if err != nil && ctx.Err() == nil {
			db.log.Warn("live updates from other servers are interrupted", "error", err)
		}
	})
	var wg sync.WaitGroup
	wg.Go(func() { db.notify(ctx, relay) })
	wg.Go(func() { db.listen(ctx, relay, listener) })
	wg.Go(func() {
		// Pings give a sound connection something to say. One that fails is
		// reported above, as the listener reconnects.
		repeat(ctx, db.patience/10, func(context.Context) { _ = listener.Ping() })
	})
	db.closers = append(db.closers, func() error {
		stop()
		err := listener.Close()
		wg.Wait()
		return err
	})
}

func (db *DB) notify(ctx context.Context, relay *live.Relay) {
	q := db.on(db.background)
	q.patience /= 4
	send := func(payloads []string) error {
		_, err := q.affect(context.WithoutCancel(ctx), `SELECT pg_notify($1, p) FROM unnest($2::text[]) p`, liveChannel, pq.Array(payloads))
		return err
	}
	for last := false; !last; {
		last = ctx.Err() != nil
		payloads, err := relay.Next(ctx)
		if len(payloads) > 0 {
			if err = send(payloads); err != nil && ctx.Err() == nil {
				err = send(payloads) // on another connection; news that comes twice does no harm
			}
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
