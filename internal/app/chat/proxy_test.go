package chat_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
)

// proxy stands between a browser and the server, and fails as it is told.
type proxy struct {
	URL       string
	noStream  atomic.Bool
	cacheable atomic.Bool                      // drops no-store, so that Back may take a page from the browser's cache
	nextPost  atomic.Pointer[http.HandlerFunc] // answers one POST in the server's place
	server    http.Handler
}

func newProxy(t *testing.T, s *apptest.Stack) *proxy {
	target, err := url.Parse(s.URL)
	require.NoError(t, err)
	p := &proxy{}
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, r *http.Request, _ error) { badGateway(w, r) }
	forward.ModifyResponse = func(r *http.Response) error {
		if p.cacheable.Load() {
			r.Header.Del("Cache-Control")
		}
		return nil
	}
	p.server = forward
	front := httptest.NewServer(p)
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	p.URL = front.URL
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/chat/events" && p.noStream.Load() {
		badGateway(w, r)
		return
	}
	if r.Method == http.MethodPost {
		if answer := p.nextPost.Swap(nil); answer != nil {
			(*answer)(w, r)
			return
		}
	}
	p.server.ServeHTTP(w, r)
}

func badGateway(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "<h1>502 Bad Gateway</h1>", http.StatusBadGateway)
}

func (p *proxy) onNextPost(answer http.HandlerFunc) { p.nextPost.Store(&answer) }

// loseAnswer lets the server act on a form, and tells the browser that it failed.
func (p *proxy) loseAnswer(w http.ResponseWriter, r *http.Request) {
	p.server.ServeHTTP(httptest.NewRecorder(), r)
	badGateway(w, r)
}

// holdNextPost keeps a form on its way until release is called.
func (p *proxy) holdNextPost() (release func()) {
	released := make(chan struct{})
	p.onNextPost(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
			p.server.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	return func() { close(released) }
}

func typed(tab *browser.Tab) string {
	return browser.Eval[string](tab, `document.getElementById("message").value`)
}

func waitForStream(tab *browser.Tab) { tab.Wait(`stream?.readyState === EventSource.OPEN`) }
