package tools

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"countersign/internal/config"
	"countersign/internal/tools/mcp"
)

const (
	connectTimeout = time.Minute      // a launcher may have to install the server first
	reconnectWait  = 10 * time.Second // how long a call waits for a server that is down
	relistEvery    = 30 * time.Second // for servers that announce neither changes nor their end
	minBackoff     = 250 * time.Millisecond
	maxBackoff     = 30 * time.Second
)

// ServerHealth is the state of one MCP server.
type ServerHealth struct {
	Name      string
	Connected bool
	Tools     int       // as last listed
	Error     string    // why it is down, or which tools were left out; holds no secret
	Since     time.Time // when it connected, or went down
}

// server keeps one MCP server connected and its tools listed.
type server struct {
	name        string
	cfg         config.MCPServer
	transport   *http.Transport
	log         *slog.Logger
	secrets     secrets
	credentials *credentials
	wake        chan struct{} // cuts a backoff short
	older       bool          // it connects only without server/discover; only keepConnected's goroutine uses this

	stop    context.CancelFunc // nil until it is started
	closed  atomic.Bool
	running sync.WaitGroup

	adopting sync.Mutex
	catalog  atomic.Pointer[Catalog] // whose settings its tools have
	offer    []mcp.Tool              // the last list

	mu        sync.Mutex
	link      *link         // nil while the server is down
	attempted chan struct{} // closed, and replaced, when an attempt to connect ends
	tools     []*Tool
	leftOut   string
	fault     string
	since     time.Time
	answered  bool // at least once
}

func newServer(c *Catalog, name string, log *slog.Logger) *server {
	s := &server{
		name:      name,
		cfg:       c.cfg.MCPServers[name],
		transport: newTransport(),
		log:       log.With("mcp_server", name),
		wake:      make(chan struct{}, 1),
		attempted: make(chan struct{}),
		fault:     "it has not answered yet",
		since:     time.Now(),
	}
	s.catalog.Store(c)
	s.credentials = (&keyring{transport: s.transport}).get(s.cfg.Auth)
	s.secrets.add("", s.cfg.URL)
	s.secrets.addAll(c.cfg, s.cfg.Headers)
	s.secrets.addAll(c.cfg, s.cfg.Env)
	s.secrets.addCommand(s.cfg.Command)
	return s
}

// start returns a channel that is closed after the first attempt to connect.
func (s *server) start(ctx context.Context) <-chan struct{} {
	// Calls at work must outlive the signal that begins a shutdown.
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	_, attempted := s.current()
	s.running.Go(func() { s.keepConnected(ctx) })
	return attempted
}

func (s *server) close() {
	if s.closed.Store(true); s.stop != nil {
		s.stop()
	}
	s.running.Wait()
	s.transport.CloseIdleConnections()
}

// keepConnected connects, and connects again, until ctx ends.
func (s *server) keepConnected(ctx context.Context) {
	for backoff := minBackoff; ctx.Err() == nil; backoff = min(2*backoff, maxBackoff) {
		if l := s.connect(ctx); l != nil {
			began := time.Now()
			s.drop(l, s.watch(l))
			// Closing waits for the calls at work, which must not delay the next link.
			s.running.Go(l.close)
			if time.Since(began) > maxBackoff {
				backoff = minBackoff
			}
		}
		select {
		case <-time.After(backoff):
		case <-s.wake:
		case <-ctx.Done():
		}
	}
	close(s.attempted) // for good, so that no call waits for another attempt
}

// connect makes one attempt, and tells those who wait for it.
func (s *server) connect(ctx context.Context) *link {
	l, err := s.dial(ctx)
	if err == nil {
		if err = s.relist(l); err != nil {
			l.close()
			l = nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.link, s.fault, s.since, s.answered = l, "", time.Now(), true
		s.log.Info("connected to an MCP server", "tools", len(s.tools))
	} else {
		s.setFault(err)
	}
	close(s.attempted)
	s.attempted = make(chan struct{})
	return l
}

// watch keeps the list of tools fresh, and returns why the link is of no more use.
func (s *server) watch(l *link) error {
	for {
		select {
		case <-l.usable.Done():
			return mcp.ErrLost
		case <-l.session.Done():
			return mcp.ErrLost
		case <-l.session.Changed:
		case <-time.After(relistEvery):
		}
		if err := s.relist(l); err != nil {
			return err
		}
	}
}

// drop takes a link out of use. The last known tools stay listed.
func (s *server) drop(l *link, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == l {
		s.link, s.since = nil, time.Now()
		s.setFault(err)
	}
	l.markLost()
}

func (s *server) setFault(err error) {
	if err.Error() != s.fault && !s.closed.Load() {
		s.log.Warn("an MCP server is down; trying again", "cause", err.Error())
	}
	s.fault = err.Error()
}

// acquire returns the link, after one attempt to connect if there is none.
func (s *server) acquire(ctx context.Context) *link {
	l, attempted := s.current()
	if l != nil {
		return l
	}
	signal(s.wake)
	select {
	case <-attempted:
	case <-time.After(reconnectWait):
	case <-ctx.Done():
	}
	l, _ = s.current()
	return l
}

// allSecrets returns what must be hidden in whatever the server says, its latest tokens included.
func (s *server) allSecrets() secrets { return s.secrets.and(s.credentials) }

func (s *server) current() (*link, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link, s.attempted
}

func (s *server) starting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.answered && time.Since(s.since) < connectTimeout
}

func (s *server) listed() []*Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tools
}

func (s *server) health() ServerHealth {
	s.mu.Lock()
	defer s.mu.Unlock()
	return ServerHealth{Name: s.name, Connected: s.link != nil, Tools: len(s.tools), Error: cmp.Or(s.fault, s.leftOut), Since: s.since}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
