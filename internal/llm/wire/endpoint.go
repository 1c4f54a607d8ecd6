// Package wire holds what the provider adapters share: HTTP, the reading of
// failures, and the repairs that make a history acceptable.
package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/sse"
)

const (
	maxResponse  = 64 << 20
	maxErrorBody = 64 << 10
	maxDetail    = 600
)

// Endpoint is the HTTP side of one provider.
type Endpoint struct {
	provider  config.Provider
	baseURL   string
	header    http.Header
	transport *http.Transport // used directly, so that no redirect takes the key elsewhere
}

// NewEndpoint returns a provider's endpoint. Its own base URL and headers beat those of its kind.
func NewEndpoint(p config.Provider, baseURL string, header map[string]string) *Endpoint {
	e := &Endpoint{
		provider:  p,
		baseURL:   cmp.Or(p.BaseURL, baseURL),
		header:    http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"Countersign"}},
		transport: http.DefaultTransport.(*http.Transport).Clone(),
	}
	e.transport.MaxIdleConns, e.transport.MaxIdleConnsPerHost = 0, 1024 // as many as conversations run at once
	for name, value := range header {
		if value != "" {
			e.header.Set(name, value)
		}
	}
	for name, value := range p.Headers {
		e.header.Set(name, value)
	}
	return e
}

// OpenAI returns the endpoint of either of OpenAI's formats.
func OpenAI(p config.Provider) *Endpoint {
	return NewEndpoint(p, "https://api.openai.com/v1", map[string]string{"Authorization": Bearer(p.APIKey)})
}

// Bearer returns "" for no key, and a header of that value is not sent.
func Bearer(key string) string {
	if key == "" {
		return ""
	}
	return "Bearer " + key
}

// Events are the events of a response that have data. An error is the last.
type Events = iter.Seq2[sse.Event, error]

// Post sends a request to a path under the base URL, once its events are asked for.
func (e *Endpoint) Post(ctx context.Context, path string, query url.Values, body []byte) Events {
	return func(yield func(sse.Event, error) bool) {
		response, err := e.open(ctx, path, query, body)
		if err != nil {
			yield(sse.Event{}, err)
			return
		}
		defer sse.Close(response)
		for event, err := range sse.Read(response, maxResponse) {
			if event.Data = bytes.TrimSpace(event.Data); len(event.Data) == 0 && err == nil {
				err = strayFailure(event.Stray)
			}
			if (err != nil || len(event.Data) > 0) && !yield(event, err) {
				return
			}
		}
	}
}

// open turns any answer but a stream into an *llm.Error.
func (e *Endpoint) open(ctx context.Context, path string, query url.Values, body []byte) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.baseURL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = e.header.Clone()
	req.URL.Path = strings.TrimSuffix(req.URL.Path, "/") + "/" + path
	req.URL.RawQuery = strings.Trim(req.URL.RawQuery+"&"+query.Encode(), "&")
	if password, ok := req.URL.User.Password(); ok && req.Header.Get("Authorization") == "" {
		req.SetBasicAuth(req.URL.User.Username(), password)
	}
	res, err := e.transport.RoundTrip(req)
	if err != nil {
		return nil, llm.Fail(llm.Unreachable, err.Error())
	}
	contentType := res.Header.Get("Content-Type")
	if res.StatusCode == http.StatusOK && !strings.HasPrefix(contentType, "text/html") && !strings.HasPrefix(contentType, "application/json") {
		return &stream{body: res.Body, left: maxResponse}, nil
	}
	defer res.Body.Close()
	refusal, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody)) // the status says enough if the body breaks off
	return nil, responseFailure(res, refusal)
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

// asFailure looks past the wrappers, which quote the URL and the content.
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

func (s *stream) Close() error { return s.body.Close() }
