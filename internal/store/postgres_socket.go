package store

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// socket gives up on a server that has gone silent. lib/pq alone would wait
// for ever: when a context ends it only asks the server, on another
// connection, to cancel, and it does not watch BEGIN or COMMIT at all.
type socket struct {
	net.Conn
	log   *slog.Logger
	drops *atomic.Int64
	tick  time.Duration // between looks at the context

	ctx   context.Context // of the statement under way
	limit time.Duration   // for its silence
	lost  atomic.Bool
}

// Read counts ticks, not time, so that our own freeze is not taken for the server's silence.
func (s *socket) Read(p []byte) (int, error) {
	left := s.limit
	for {
		if err := s.SetReadDeadline(time.Now().Add(s.tick)); err != nil {
			return 0, err
		}
		n, err := s.Conn.Read(p)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if left <= 0 {
			return n, s.drop(err)
		}
		if left -= s.tick; s.ctx.Err() != nil {
			left = 0 // one more tick, for the answer to the cancellation
		}
	}
}

func (s *socket) Write(p []byte) (int, error) {
	if err := s.SetWriteDeadline(time.Now().Add(s.limit)); err != nil {
		return 0, err
	}
	n, err := s.Conn.Write(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, s.drop(err)
	}
	return n, err
}

// drop returns the timeout as it is, since lib/pq goes by its type.
func (s *socket) drop(timeout error) error {
	s.lost.Store(true)
	s.drops.Add(1)
	s.log.Warn("dropped a connection on which the database did not answer in time", "error", errors.Join(timeout, s.Close()))
	return timeout
}

// dialer makes the sockets of one connection: its own, and later those on
// which lib/pq sends cancellations.
type dialer struct {
	connector
	ctx   context.Context
	limit time.Duration
	own   *socket
	open  bool // the connection has its own
}

func (d *dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	s := &socket{log: d.log, drops: d.drops, tick: d.patience / 10, ctx: d.ctx, limit: d.limit}
	if d.open { // a statement's caller waits for its cancellation
		s.limit = s.tick
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*s.tick)
		defer cancel()
	}
	var err error
	if s.Conn, err = d.target.dialer.DialContext(ctx, network, address); err != nil {
		return nil, err
	}
	if !d.open {
		d.own = s
	}
	return s, nil
}

// Dial and DialTimeout complete pq.Dialer, though lib/pq prefers DialContext.
func (d *dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(d.ctx, network, address)
}

func (d *dialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(d.ctx, timeout)
	defer cancel()
	return d.DialContext(ctx, network, address)
}
