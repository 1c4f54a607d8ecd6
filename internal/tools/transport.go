package tools

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"
)

// idleLimit is below the keep-alive time of common servers, which starts at two
// seconds. A request that crosses the server's closing of an idle connection
// has an unknown outcome, so we close first and reuse only within a burst.
const idleLimit = time.Second

func newTransport() *http.Transport {
	// The HTTP/2 client has retries of its own, and one lost connection would
	// leave every call on it unknown.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: defaultTimeout}).DialContext,
		Protocols:              &protocols,
		TLSHandshakeTimeout:    defaultTimeout,
		IdleConnTimeout:        idleLimit,
		MaxIdleConnsPerHost:    64,
		MaxResponseHeaderBytes: 1 << 20,
	}
}

// newClient returns a client that follows no redirect.
func newClient(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// delivery records how far a request got, which tells failed from unknown.
type delivery struct {
	sent   atomic.Bool  // some of it may have left
	status atomic.Int64 // of the first HTTP response
}

type deliveryKey struct{}

func track(ctx context.Context) (context.Context, *delivery) {
	d := new(delivery)
	return context.WithValue(ctx, deliveryKey{}, d), d
}

func deliveryOf(ctx context.Context) *delivery {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		return d
	}
	return new(delivery)
}

// sendOnce sends a request at most one time. Left alone, net/http repeats a GET,
// or anything with an Idempotency-Key, when a reused connection breaks. It
// never repeats a request whose body it cannot rewind, so all get such a body.
type sendOnce struct{ transport *http.Transport }

func (o sendOnce) RoundTrip(req *http.Request) (*http.Response, error) {
	d := deliveryOf(req.Context())
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { d.sent.Store(true) }}
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	req.GetBody = nil
	if req.Body == nil || req.Body == http.NoBody {
		req.Body = io.NopCloser(strings.NewReader(""))
		if bodiless(req.Method) {
			req.TransferEncoding = []string{"identity"} // leaves no trace of a body on the wire
		}
	}
	resp, err := o.transport.RoundTrip(req)
	if err == nil {
		d.status.CompareAndSwap(0, int64(resp.StatusCode))
	}
	return resp, err
}

func bodiless(method string) bool { return method == http.MethodGet || method == http.MethodDelete }

func setHeaders(req *http.Request, headers map[string]string) {
	req.Header.Set("User-Agent", "Countersign")
	for name, value := range headers {
		req.Header.Set(name, value)
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
}
