// Package wire holds what the provider adapters share: HTTP, the reading of
// failures, and the repairs that make a history or a schema acceptable.
package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
)

const (
	maxResponse  = 64 << 20
	maxErrorBody = 64 << 10
	maxDetail    = 600
)

// pool keeps connections for as many conversations as run at once.
var pool = sync.OnceValue(func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 0, 1024
	return t
})

// Endpoint is the HTTP side of one provider.
type Endpoint struct{ provider config.Provider }

// NewEndpoint returns a provider's endpoint.
func NewEndpoint(p config.Provider) *Endpoint { return &Endpoint{provider: p} }

// RoundTrip turns any answer but a stream into an *llm.Error before an SDK
// sees it. So the four fail alike, and no redirect takes the key elsewhere.
func (e *Endpoint) RoundTrip(req *http.Request) (*http.Response, error) {
	if len(e.provider.Headers) > 0 {
		req = req.Clone(req.Context())
		for name, value := range e.provider.Headers {
			req.Header.Set(name, value)
		}
	}
	res, err := pool().RoundTrip(req)
	if err != nil {
		return nil, llm.Fail(llm.Unreachable, err.Error())
	}
	contentType := res.Header.Get("Content-Type")
	if res.StatusCode == http.StatusOK && !strings.HasPrefix(contentType, "text/html") && !strings.HasPrefix(contentType, "application/json") {
		res.Body = &stream{body: res.Body, left: maxResponse}
		return res, nil
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody)) // the status says enough if the body breaks off
	return nil, responseFailure(res, body)
}

// Attempt runs one exchange under the provider's timeout. Whatever goes wrong
// comes back as an *llm.Error without secrets, unless ctx itself has ended.
func (e *Endpoint) Attempt(ctx context.Context, exchange func(context.Context) (llm.Reply, error)) (llm.Reply, error) {
	bounded, cancel := context.WithTimeout(ctx, cmp.Or(e.provider.Timeout, 2*time.Minute))
	defer cancel()
	reply, err := exchange(bounded)
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return llm.Reply{}, ctx.Err()
	case bounded.Err() != nil:
		return llm.Reply{}, llm.Fail(llm.TimedOut, "")
	}
	failure := asFailure(err)
	failure.Detail = approval.Prefix(approval.Clean(e.redact(failure.Detail)), maxDetail)
	return llm.Reply{}, failure
}

// asFailure looks past the wrappers, since SDKs quote the URL and the content.
func asFailure(err error) *llm.Error {
	if failure, ok := errors.AsType[*llm.Error](err); ok {
		return failure
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return llm.Fail(llm.CutOff, syntax.Error())
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return llm.Fail(llm.Unreadable, "unexpected value at "+mismatch.Field)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return llm.Fail(llm.Unreadable, err.Error())
}

// redact removes the key and the headers' values, which some servers repeat in an error.
func (e *Endpoint) redact(detail string) string {
	secrets := []string{e.provider.APIKey}
	for _, value := range e.provider.Headers {
		secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:]) // without a scheme such as Bearer
	}
	for _, secret := range secrets {
		if len(secret) >= 4 {
			detail = strings.ReplaceAll(detail, secret, "[redacted]")
		}
	}
	return detail
}

// stream is a response's body, bounded in size.
type stream struct {
	body io.ReadCloser
	left int
}

func (s *stream) Read(p []byte) (int, error) {
	if s.left < 0 {
		return 0, llm.Fail(llm.TooLarge, "")
	}
	n, err := s.body.Read(p)
	s.left -= n
	if err != nil && err != io.EOF {
		return n, llm.Fail(llm.CutOff, err.Error())
	}
	return n, err
}

// Close waits a moment for the end that follows the last event, without which
// the connection cannot be used again.
func (s *stream) Close() error {
	giveUp := time.AfterFunc(100*time.Millisecond, func() { s.body.Close() })
	defer giveUp.Stop()
	_, _ = io.CopyN(io.Discard, s.body, 4<<10) // a failure costs only the connection
	return s.body.Close()
}
