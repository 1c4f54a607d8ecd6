package apptest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Shop is the tools' server. Its ledger has every request that reached it.
type Shop struct {
	URL string

	mu       sync.Mutex
	ledger   []Execution
	handlers map[string]http.HandlerFunc
}

// Execution is one request to a tool.
type Execution struct {
	Tool      string // the first segment of the path
	Body      string
	Key       string // the Idempotency-Key
	Requester string
}

// NewShop starts a shop that answers every request with "<tool> done".
// Requests under /facts stay off the ledger.
func NewShop(t testing.TB) *Shop {
	s := &Shop{handlers: map[string]http.HandlerFunc{}}
	server := httptest.NewServer(s)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Handle replaces a tool's answer. The request is on the ledger by then.
func (s *Shop) Handle(tool string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[tool] = handler
}

// Hold keeps a tool's requests unanswered until release is called or the caller hangs up.
func (s *Shop) Hold(tool string) (release func()) {
	released := make(chan struct{})
	s.Handle(tool, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
			http.Error(w, tool+" done", http.StatusOK)
		case <-r.Context().Done():
		}
	})
	return sync.OnceFunc(func() { close(released) })
}

// Drop is a handler that closes the connection without an answer.
func Drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Ledger returns the executions so far, in order.
func (s *Shop) Ledger() []Execution {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ledger)
}

// Bodies returns what each execution was sent, in order.
func (s *Shop) Bodies() []string {
	var bodies []string
	for _, e := range s.Ledger() {
		bodies = append(bodies, e.Body)
	}
	return bodies
}

func (s *Shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // a request that never arrived whole did nothing
	}
	tool, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	s.mu.Lock()
	if tool != "facts" {
		s.ledger = append(s.ledger, Execution{tool, string(body), r.Header.Get("Idempotency-Key"), r.Header.Get("Countersign-Requester")})
	}
	handler := s.handlers[tool]
	s.mu.Unlock()
	if handler != nil {
		handler(w, r)
		return
	}
	if _, err := io.WriteString(w, tool+" done"); err != nil {
		panic(http.ErrAbortHandler)
	}
}
