package tools

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"countersign/internal/tools/mcp"
)

// link is one session with an MCP server.
type link struct {
	session  *mcp.Session
	process  *process        // of a stdio server
	usable   context.Context // ends when no new call should use the link
	markLost context.CancelFunc
	calls    sync.RWMutex // each call at work holds it for reading
}

// dial's errors hold no secret. Some older servers exit when they are asked for
// their revision, so if one way of greeting fails, the other gets a new session.
func (s *server) dial(ctx context.Context) (*link, error) {
	l, err := s.greet(ctx, s.older)
	if err == nil || ctx.Err() != nil {
		return l, err
	}
	l, otherErr := s.greet(ctx, !s.older)
	if otherErr != nil {
		return nil, err
	}
	s.older = !s.older
	return l, nil
}

func (s *server) greet(ctx context.Context, older bool) (*link, error) {
	l, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	greet := l.session.Greet
	if older {
		greet = l.session.GreetOlder
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := greet(ctx); err != nil {
		l.close()
		return nil, l.explain(err)
	}
	return l, nil
}

func (s *server) open(ctx context.Context) (l *link, err error) {
	l = &link{}
	if len(s.cfg.Command) == 0 {
		l.session = mcp.OverHTTP(ctx, s.cfg.URL, newClient(withHeaders{s.credentials.on(sendOnce{s.transport}), s.cfg.Headers}))
	} else {
		l.process = newProcess(s.cfg, s.secrets)
		if l.session, err = l.process.start(ctx); err != nil {
			return nil, err
		}
	}
	l.usable, l.markLost = context.WithCancel(ctx)
	return l, nil
}

// explain says why a greeting failed, without the error's own words, which may quote the URL.
func (l *link) explain(err error) error {
	refusal, refused := errors.AsType[*mcp.StatusError](err)
	switch {
	case errors.Is(err, mcp.ErrUnknownVersion):
		return mcp.ErrUnknownVersion
	case l.process != nil:
		return l.process.explain(err)
	case refused:
		return errors.New("the server answered " + statusText(refusal.Status))
	case errors.Is(err, mcp.ErrUnreadable) || errors.As(err, new(*mcp.Error)):
		return errors.New("the server does not speak MCP over streamable HTTP, in a revision that we know")
	}
	return errors.New(cause(err))
}

// close waits for the calls at work, then ends the session and its process.
func (l *link) close() {
	l.markLost()
	l.calls.Lock() // never unlocked, so that no later call uses the link
	l.session.Close()
	if l.process != nil {
		l.process.stop()
	}
}

// withHeaders adds a server's headers to each request.
type withHeaders struct {
	next    http.RoundTripper
	headers map[string]string
}

func (c withHeaders) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	setHeaders(req, c.headers)
	return c.next.RoundTrip(req)
}
