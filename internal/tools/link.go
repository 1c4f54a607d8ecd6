package tools

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// link is one session with an MCP server.
type link struct {
	session  *mcp.ClientSession
	process  *process        // of a stdio server
	life     context.Context // ends with the link, or with the catalog
	end      context.CancelFunc
	changed  chan struct{}   // the server says that its tools have changed
	usable   context.Context // ends when no new call should use the link
	markLost context.CancelFunc
}

// dial's errors hold no secret.
func (s *server) dial(ctx context.Context) (*link, error) {
	l := &link{changed: make(chan struct{}, 1)}
	l.life, l.end = context.WithCancel(ctx)
	l.usable, l.markLost = context.WithCancel(l.life)
	client := mcp.NewClient(&mcp.Implementation{Name: "countersign", Version: "1"}, &mcp.ClientOptions{
		Capabilities:           &mcp.ClientCapabilities{},                  // offers no roots, which would replace the server's own folders
		MultiRoundTrip:         &mcp.MultiRoundTripOptions{Disabled: true}, // it would send a call again
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { signal(l.changed) },
	})
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, l.end)()

	transport, seen := s.transport(l)
	session, err := client.Connect(ctx, transport, nil)
	if err != nil {
		l.close()
		return nil, seen.explain(err)
	}
	l.session = session
	s.catalog.running.Go(func() {
		_ = session.Wait() // its error may quote the URL, and says no more than errLost
		l.markLost()
	})
	return l, nil
}

// witness knows more about a failure to connect than the SDK's error, and can say it without secrets.
type witness interface{ explain(error) error }

func (s *server) transport(l *link) (mcp.Transport, witness) {
	if len(s.cfg.Command) > 0 {
		l.process = newProcess(s.cfg, s.secrets)
		return l.process, l.process
	}
	r := &remote{once: once{s.catalog.transport}, headers: s.cfg.Headers, life: l.life}
	return &mcp.StreamableClientTransport{Endpoint: s.cfg.URL, HTTPClient: newClient(r)}, r
}

// close waits for the calls at work, then ends the session and its process.
func (l *link) close() {
	if l.session != nil {
		_ = l.session.Close() // a server that is gone cannot be told
	}
	l.end()
	if l.process != nil {
		l.process.kill()
	}
}

// remote carries the HTTP requests of one session.
type remote struct {
	once    once
	headers map[string]string
	life    context.Context
	status  atomic.Int64 // of the latest POST
}

func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	if req.Method == http.MethodGet && req.Header.Get("Last-Event-ID") == "" {
		ctx = r.life // the SDK would wait for the stream of notifications for ever
	}
	req = req.Clone(ctx)
	setHeaders(req, r.headers)
	resp, err := r.once.RoundTrip(req)
	if err == nil && req.Method == http.MethodPost {
		r.status.Store(int64(resp.StatusCode))
	}
	return resp, err
}

func (r *remote) explain(err error) error {
	switch status := int(r.status.Load()); {
	case status == 0 || errors.Is(err, context.DeadlineExceeded):
		return errors.New(cause(err))
	case status/100 == 2:
		return errors.New("the server does not speak MCP over streamable HTTP, in a revision that we know")
	default:
		return errors.New("the server answered " + statusText(status))
	}
}
