package dbtest

import (
	"bytes"
	"errors"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// rememberedBytes is enough for the statements that a connection prepares.
const rememberedBytes = 1 << 20

// Proxy stands before PostgreSQL, and can make connections fall silent as a
// broken network does: nothing passes either way, and neither end is told.
type Proxy struct {
	Database // the same one, through the proxy

	mu      sync.Mutex
	links   []*link
	trigger []string
	tripped chan struct{}
	cut     bool
}

type link struct {
	client, server net.Conn
	sent           []byte
	matched        int // texts of the trigger
	silent, closed bool
}

// Proxy starts a proxy on loopback, until the test ends.
func (d Database) Proxy(t testing.TB) *Proxy {
	t.Helper()
	u, err := url.Parse(d.URL)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	target := u.Host
	u.Host = listener.Addr().String()
	p := &Proxy{Database: Database{Dir: d.Dir, URL: u.String()}}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			p.connect(client, target)
		}
	})
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		accepting.Wait()
		for _, l := range p.links {
			l.close()
		}
	})
	return p
}

// SilenceAfter silences the next connection to send the texts in this order,
// once the last has reached the server. The channel is closed then.
func (p *Proxy) SilenceAfter(texts ...string) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trigger, p.tripped = texts, make(chan struct{})
	for _, l := range p.links {
		l.matched = 0
	}
	return p.tripped
}

// Silence silences the open connections that have ever sent the text, and counts them.
func (p *Proxy) Silence(text string) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.links {
		if !l.silent && !l.closed && bytes.Contains(l.sent, []byte(text)) {
			l.silent = true
			n++
		}
	}
	return n
}

// Cut silences every connection, and new ones until it is called with false.
func (p *Proxy) Cut(cut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = cut
	for _, l := range p.links {
		l.silent = l.silent || cut
	}
}

func (p *Proxy) connect(client net.Conn, target string) {
	server, err := net.Dial("tcp", target)
	if err != nil {
		_ = client.Close() // the server is down, and this tells the client
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	l := &link{client: client, server: server, silent: p.cut}
	p.links = append(p.links, l)
	go p.forward(l, client, server)
	go p.forward(l, server, client)
}

func (p *Proxy) forward(l *link, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if !p.passes(l, buffer[:n], from == l.client) {
			return
		}
		if _, writeErr := to.Write(buffer[:n]); errors.Join(err, writeErr) != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			l.closed = true
			l.close()
			return
		}
	}
}

func (p *Proxy) passes(l *link, data []byte, fromClient bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.silent || !fromClient {
		return !l.silent
	}
	if len(l.sent) < rememberedBytes {
		l.sent = append(l.sent, data...)
	}
	if p.trigger != nil && bytes.Contains(data, []byte(p.trigger[l.matched])) {
		if l.matched++; l.matched == len(p.trigger) {
			l.silent, p.trigger = true, nil
			close(p.tripped)
		}
	}
	return true
}

// close has no use for errors: either end may be closed already.
func (l *link) close() { _, _ = l.client.Close(), l.server.Close() }
