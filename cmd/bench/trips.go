package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"sync/atomic"
)

// trips counts how often a cycle waits for PostgreSQL, with its share of the work in the background.
func (b *bench) trips(ctx context.Context) (err error) {
	g, err := b.startGate(ctx, postgres, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Kill()) }()
	database, err := url.Parse(g.site.Database)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, listener.Close()) }()
	var requests counter
	go relay(listener, database.Host, &requests)
	database.Host = listener.Addr().String()
	if err := g.restart(ctx, func() error { g.site.Database = database.String(); return nil }); err != nil {
		return err
	}
	if _, _, err := b.round(ctx, g.contender(), clients); err != nil { // prepares the statements
		return err
	}
	before := requests.Load()
	took, _, err := b.round(ctx, g.contender(), clients)
	report(postgres, "%.1f round trips a cycle", float64(requests.Load()-before)/float64(len(took)))
	return err
}

// counter counts writes. lib/pq sends each request in one, and then waits for the answer.
type counter struct{ atomic.Int64 }

func (c *counter) Write(p []byte) (int, error) {
	c.Add(1)
	return len(p), nil
}

// relay passes connections on to a server, and copies what the clients send. A failure shows as that of the cycle.
func relay(listener net.Listener, address string, sent io.Writer) {
	for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
		go pass(client, address, sent)
	}
}

func pass(client io.ReadWriteCloser, address string, sent io.Writer) {
	defer io.Closer(client).Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer io.Closer(server).Close()
	go func() { _, _ = io.Copy(client, server) }()
	_, _ = io.Copy(server, io.TeeReader(client, sent))
}
