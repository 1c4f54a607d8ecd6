// Package mcp is a client for the tools of an MCP server, over stdio or
// streamable HTTP. Each request fails alone, and its answer keeps its digits.
// The official SDK's client does neither: one stray line, long reply or 403
// ends its session with every call on it.
package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"countersign/internal/approval"
)

// noticeTimeout bounds the sending of a message that nobody waits for.
const noticeTimeout = 5 * time.Second

// transport carries one session's messages, and hands those that come back to its receive.
type transport interface {
	// send may return as soon as a request has left, or only once it is answered.
	send(ctx context.Context, m message, header http.Header) error
	// listen hears what a server of the older revisions says unasked, if that needs a request.
	listen(ctx context.Context)
	close()
}

// Session is a connection to one server. It is safe for concurrent use once Greet has returned.
type Session struct {
	Changed chan struct{} // receives when the server's tools may have changed

	transport transport
	life      context.Context
	end       context.CancelFunc

	mu      sync.Mutex
	version string // of the protocol, once agreed
	lastID  int
	waiting map[string]chan message
}

func newSession(ctx context.Context) *Session {
	s := &Session{Changed: make(chan struct{}, 1), waiting: map[string]chan message{}}
	// Unguessable, so that an argument which a server prints cannot pass for an answer.
	s.lastID = rand.N(1 << 30)
	s.life, s.end = context.WithCancel(ctx)
	return s
}

// Done is closed when the session has ended, on either side.
func (s *Session) Done() <-chan struct{} { return s.life.Done() }

// Close ends the session, and any request that still waits.
func (s *Session) Close() {
	s.end()
	s.transport.close()
}

// request sends a request once, and returns its answer. The error is an *Error
// or a *StatusError if the server gave one.
func (s *Session) request(ctx context.Context, method string, p params, header http.Header) (message, error) {
	encoded, err := approval.Marshal(p)
	if s.life.Err() != nil { // a dying process may still take the request, which would leave it in doubt
		err = ErrLost
	}
	if err != nil {
		return message{}, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	m := message{JSONRPC: jsonRPC, Method: method, Params: encoded}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(ErrLost) })()
	answered := s.expect(&m)
	defer s.forget(m)

	if err = s.transport.send(ctx, m, header); err == nil {
		select {
		case answer := <-answered:
			return answer, answer.err()
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	select {
	case answer := <-answered: // it came with the end
		return answer, answer.err()
	default:
	}
	if method == methodCall && ctx.Err() != nil {
		go s.tell(message{JSONRPC: jsonRPC, Method: "notifications/cancelled", Params: fmt.Appendf(nil, `{"requestId":%s}`, m.ID)})
	}
	return message{}, err
}

func (m message) err() error {
	if m.Error != nil {
		return m.Error
	}
	return nil
}

// expect gives a request its id, and returns where its answer will arrive.
func (s *Session) expect(m *message) <-chan message {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	m.ID = json.RawMessage(strconv.Itoa(s.lastID))
	s.waiting[m.key()] = make(chan message, 1)
	return s.waiting[m.key()]
}

func (s *Session) forget(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, m.key())
}

// receive never blocks, so that no message holds up the next.
func (s *Session) receive(m message) {
	s.mu.Lock()
	answered, ours := s.waiting[m.key()]
	s.mu.Unlock()
	switch {
	case ours && m.isAnswer():
		select {
		case answered <- m:
		default: // the first answer stands
		}
	case ours: // our own request, printed by the server
	case m.isRequest() && m.Method == methodPing:
		go s.tell(message{JSONRPC: jsonRPC, ID: m.ID, Result: json.RawMessage("{}")})
	case m.isRequest(): // for roots, sampling or input: nothing may be added to a call that has passed the gate
		go s.tell(message{JSONRPC: jsonRPC, ID: m.ID, Error: &Error{Code: codeMethodNotFound, Message: "This client does not support that."}})
	case m.Method == "notifications/tools/list_changed", m.Method == "notifications/subscriptions/acknowledged":
		s.SignalChange()
	}
}

// SignalChange makes Changed receive. It never blocks.
func (s *Session) SignalChange() {
	select {
	case s.Changed <- struct{}{}:
	default:
	}
}

// tell sends a message that has no answer.
func (s *Session) tell(m message) {
	ctx, cancel := context.WithTimeout(s.life, noticeTimeout)
	defer cancel()
	_ = s.transport.send(ctx, m, nil) // a server that cannot be told is found out by the next request
}
