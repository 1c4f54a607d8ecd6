package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"countersign/internal/apptest"
	"countersign/internal/server"
)

// flooder is the customer who sends the floods.
type flooder struct {
	apptest.Client
	gate   *gate
	cookie string

	callID, runID, conversationID string // left by earlier floods

	mu    sync.Mutex
	conns []net.Conn // that it neither reads nor finishes
}

func (g *gate) newFlooder(ctx context.Context) (*flooder, error) {
	f := &flooder{Client: apptest.Client{URL: g.URL, HTTP: newHTTPClient()}, gate: g}
	var email string
	err := g.withCore(ctx, func(core *server.Core) (err error) {
		if email, err = addUser(ctx, core, "customer", apptest.Password); err == nil {
			f.Token, err = newToken(ctx, core, email)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	browser, err := g.SignIn(email, apptest.Password)
	if err != nil {
		return nil, err
	}
	site, err := url.Parse(g.URL)
	if err != nil {
		return nil, err
	}
	for _, cookie := range browser.Jar.Cookies(site) {
		f.cookie += cookie.String() + "; "
	}
	return f, nil
}

func (f *flooder) host() string { return strings.TrimPrefix(f.URL, "http://") }

func atOnce(n int, send func(i int) error) error {
	var all errgroup.Group
	for i := range n {
		all.Go(func() error { return send(i) })
	}
	return all.Wait()
}

// exchange sends a request, and reads an answer of any length that must have the text near its start.
func (f *flooder) exchange(ctx context.Context, method, path string, body io.Reader, want string) (size int64, err error) {
	req, err := http.NewRequestWithContext(ctx, method, f.URL+path, body)
	if err != nil {
		return 0, err
	}
	req.Header.Set("Authorization", "Bearer "+f.Token)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	res, err := f.HTTP.Do(req)
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	start, err := io.ReadAll(io.LimitReader(res.Body, 1<<20))
	if err != nil || !strings.Contains(string(start), want) {
		return 0, errors.Join(err, fmt.Errorf("%s %s: no %s in %s: %.300s", method, path, want, res.Status, start))
	}
	size, err = io.Copy(io.Discard, res.Body)
	return int64(len(start)) + size, err
}

// abandon opens n connections, sends the text on each, and waits until the server has done what it will.
func (f *flooder) abandon(n int, text string) error {
	request := []byte(text)
	err := atOnce(n, func(int) error {
		conn, err := net.Dial("tcp", f.host())
		if err != nil {
			return err
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.conns = append(f.conns, conn)
		go func() { _, _ = conn.Write(request) }() // the server may stop reading, or hang up
		return nil
	})
	return errors.Join(err, f.gate.settle())
}

// unread asks for a path 300 times, and reads no more than it takes to find one answer that began well.
func (f *flooder) unread(path string) error {
	const request = "GET %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nCookie: %s\r\n\r\n"
	text := fmt.Sprintf(request, path, f.host(), f.Token, f.cookie)
	if err := f.abandon(300, text); err != nil {
		return err
	}
	const ok = "HTTP/1.1 200"
	status := make([]byte, len(ok))
	for _, conn := range f.conns {
		if err := conn.SetReadDeadline(time.Now().Add(time.Millisecond)); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, status); err == nil && string(status) == ok {
			return nil
		}
	}
	return fmt.Errorf("GET %s: no answer begins with %s, but one with %q", path, ok, status)
}

func (f *flooder) hangUp() {
	for _, conn := range f.conns {
		_ = conn.Close() // nothing on it is wanted
	}
	f.conns = nil
}

// settle returns once the server is nearly idle.
func (g *gate) settle() error {
	const look = 500 * time.Millisecond
	for {
		cpu, err := cpuDuring(g.Server, func() error { time.Sleep(look); return nil })
		if err != nil || cpu < look/5 {
			return err
		}
	}
}
