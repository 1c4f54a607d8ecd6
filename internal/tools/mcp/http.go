package mcp

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"countersign/internal/approval"
	"countersign/internal/live"
	"countersign/internal/sse"
)

const (
	versionHeader = "Mcp-Protocol-Version"
	sessionHeader = "Mcp-Session-Id"
	maxErrorBody  = 64 << 10
	resumeTries   = 5 // in a row, without a new event
	resumeIn      = time.Second
)

// remote is streamable HTTP: each message is a POST, whose response carries the answer.
type remote struct {
	session   *Session
	url       string
	client    *http.Client
	sessionID atomic.Pointer[string] // nil for a server that keeps none
}

// OverHTTP returns a session with the server at a URL. It ends with ctx. The
// client must never repeat a request by itself.
func OverHTTP(ctx context.Context, url string, client *http.Client) *Session {
	s := newSession(ctx)
	s.transport = &remote{session: s, url: url, client: client}
	return s
}

func (r *remote) send(ctx context.Context, m message, header http.Header) error {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	body, err := approval.Marshal(m)
	var resp *http.Response
	if err == nil {
		resp, err = r.do(traced, http.MethodPost, body, header)
	}
	if err != nil && !connected.Load() {
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	if id := resp.Header.Get(sessionHeader); id != "" && m.Method == methodInitialize {
		r.sessionID.Store(&id)
	}
	switch {
	case !m.isRequest():
		return nil
	case isStream(resp):
		defer sse.Close(resp.Body)
		return r.follow(ctx, resp.Body, m)
	}
	answer, err := io.ReadAll(&abridger{from: resp.Body})
	if err == nil && !r.deliver(answer, m) {
		return ErrUnreadable
	}
	return err
}

// do returns only a response whose status is 2xx.
func (r *remote) do(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, r.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json, text/event-stream")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if version := r.session.agreed(); version != "" {
		req.Header.Set(versionHeader, version)
	}
	if id := r.sessionID.Load(); id != nil {
		req.Header.Set(sessionHeader, *id)
	}
	maps.Copy(req.Header, header)
	resp, err := r.client.Do(req)
	if err != nil || resp.StatusCode/100 == 2 {
		return resp, err
	}
	defer resp.Body.Close()
	refusal, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status says enough if the body breaks off
	return nil, &StatusError{resp.StatusCode, resp.Header, refusal}
}

func isStream(resp *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
}

// deliver hands over what came in response to a request, and reports whether that held its answer.
func (r *remote) deliver(data []byte, request message) (answered bool) {
	for _, m := range decode(data) {
		if m.Error != nil && m.key() == "" {
			m.ID = request.ID // the server could not read it
		}
		r.session.receive(m)
		answered = answered || m.isAnswer() && request.isRequest() && m.key() == request.key()
	}
	return answered
}

// position is how far a stream has been read.
type position struct {
	lastEvent string
	retry     time.Duration
}

// read delivers a stream's events until it ends or the request is answered.
func (r *remote) read(stream io.Reader, request message, at *position) (answered bool) {
	for event, err := range sse.Read(&abridger{from: stream, byLine: true}, maxAbridged) {
		if err != nil {
			break
		}
		at.lastEvent, at.retry = cmp.Or(event.ID, at.lastEvent), cmp.Or(event.Retry, at.retry)
		if (event.Type == "" || event.Type == "message") && r.deliver(event.Data, request) {
			return true
		}
	}
	return false
}

// follow reads a request's stream. One whose events have ids is taken up again
// if it breaks, which sends nothing twice.
func (r *remote) follow(ctx context.Context, stream io.Reader, request message) error {
	at := position{retry: resumeIn}
	answered := r.read(stream, request, &at)
	for tries := 0; !answered; tries++ {
		if at.lastEvent == "" || tries == resumeTries || !live.Sleep(ctx, at.retry) {
			return cmp.Or(context.Cause(ctx), ErrLost)
		}
		before := at.lastEvent
		// A refusal here says nothing of the request, which the server has taken.
		if resp, err := r.get(ctx, at); err == nil {
			answered = r.read(resp.Body, request, &at)
			resp.Body.Close()
		}
		if at.lastEvent != before {
			tries = -1
		}
	}
	return nil
}

func (r *remote) get(ctx context.Context, at position) (*http.Response, error) {
	header := http.Header{"Accept": {"text/event-stream"}}
	if at.lastEvent != "" {
		header.Set("Last-Event-ID", at.lastEvent)
	}
	return r.do(ctx, http.MethodGet, nil, header)
}

// listen keeps the server's own stream open, unless it has none.
func (r *remote) listen(ctx context.Context) {
	for {
		resp, err := r.get(ctx, position{})
		if err == nil {
			if isStream(resp) {
				r.session.SignalChange() // any before now went unheard
				r.read(resp.Body, message{}, &position{})
			}
			resp.Body.Close()
		}
		if isFromServer(err) || err == nil && !isStream(resp) || !live.Sleep(ctx, relistenIn) {
			return
		}
	}
}

func (r *remote) close() {
	if r.sessionID.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), noticeTimeout)
	defer cancel()
	if resp, err := r.do(ctx, http.MethodDelete, nil, nil); err == nil { // a server that is gone cannot be told
		resp.Body.Close()
	}
}
