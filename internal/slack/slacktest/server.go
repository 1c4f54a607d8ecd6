// Package slacktest is a strict Slack on loopback: the part of the Web API, Block Kit and Socket Mode that
// Countersign uses. It refuses what Slack's docs refuse, and also any field that it does not know.
//
// A mistake of the client (a malformed request, a late acknowledgement, an ignored Retry-After) is a fault, and fails
// the test at cleanup. A refusal that a correct client can meet, such as a wrong token, is not.
package slacktest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// The app's tokens, and the workspace in which it is installed.
const (
	BotToken = "xoxb-slacktest"
	AppToken = "xapp-slacktest"
	TeamID   = "T0HOME"
)

// ResponseURL stands for every press's response_url wherever a method is named.
const ResponseURL = "response_url"

const (
	appID     = "A0APP"
	botID     = "B0BOT"
	botUserID = "U0BOT"
)

// Server is one workspace with one app. Its methods may be called from any goroutine.
type Server struct {
	URL string // of the Web API, with its final slash

	origin string
	scopes []string
	closed chan struct{}

	mu         sync.Mutex
	serial     int
	faults     []string
	down       bool
	methods    map[string]*method
	channels   map[string]*rate.Limiter
	limited    int
	users      []User
	messages   []Message
	ephemerals map[string][]Message // by user
	dialogs    []Dialog
	presses    map[string]*press // by trigger_id
	tickets    map[string]bool
	sockets    []*socket
	turn       int
}

// New starts a Slack whose bot has the given scopes, or else chat:write, users:read and users:read.email.
func New(t testing.TB, scopes ...string) *Server {
	if len(scopes) == 0 {
		scopes = []string{"chat:write", "users:read", "users:read.email"}
	}
	s := &Server{
		scopes: scopes, closed: make(chan struct{}),
		channels: map[string]*rate.Limiter{}, ephemerals: map[string][]Message{},
		presses: map[string]*press{}, tickets: map[string]bool{},
	}
	s.methods = s.newMethods()

	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, r.PathValue("method")) })
	mux.HandleFunc("POST /actions/{trigger}", func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, ResponseURL) })
	mux.HandleFunc("GET /link", s.serveSocket)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.fault("nothing answers %s %s", r.Method, r.URL.Path)
		http.NotFound(w, r)
	})
	server := httptest.NewUnstartedServer(mux)
	s.origin = "http://" + server.Listener.Addr().String()
	s.URL = s.origin + "/api/"
	server.Start()

	t.Cleanup(func() {
		close(s.closed)
		s.SetDown(true)
		server.Close()
		for _, fault := range s.TakeFaults() {
			t.Errorf("slacktest: %s", fault)
		}
	})
	return s
}

// TakeFaults returns the faults so far and forgets them, for a test that expects some.
func (s *Server) TakeFaults() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	faults := s.faults
	s.faults = nil
	return faults
}

// SetDown begins or ends an outage, which closes the sockets and answers everything with 503.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	s.down = down
	s.mu.Unlock()
	if down {
		s.Drop()
	}
}

// Stall holds back the method's answers until release. The requests still take effect as they arrive.
func (s *Server) Stall(method string) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stall := make(chan struct{})
	s.methods[method].stall = stall
	return sync.OnceFunc(func() { close(stall) })
}

// Fail refuses the method's next request with an error code. Further calls refuse the requests after it.
func (s *Server) Fail(method, code string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.methods[method]
	m.failures = append(m.failures, code)
}

// Requests counts the method's requests, refused or not.
func (s *Server) Requests(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.methods[method].requests
}

func (s *Server) fault(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, fmt.Sprintf(format, args...))
}

func (s *Server) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s%08d", prefix, s.serial)
}

func (s *Server) newTS() string {
	s.serial++
	return fmt.Sprintf("%d.%06d", time.Now().Unix(), s.serial)
}
