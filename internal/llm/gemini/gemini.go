// Package gemini speaks Google's Gemini API.
package gemini

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"google.golang.org/genai"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// noKey stands in for an empty key, which the SDK would fill from the environment.
const noKey = "none"

// Model is a Gemini server.
type Model struct {
	endpoint *wire.Endpoint
	client   *genai.Client
}

// New returns the provider's model.
func New(p config.Provider) (*Model, error) {
	endpoint := wire.NewEndpoint(p)
	client, err := genai.NewClient(context.Background(), &genai.ClientConfig{
		Backend:     genai.BackendGeminiAPI,
		APIKey:      cmp.Or(p.APIKey, noKey),
		HTTPClient:  &http.Client{Transport: copier{endpoint}},
		HTTPOptions: genai.HTTPOptions{BaseURL: cmp.Or(p.BaseURL, "https://generativelanguage.googleapis.com/"), APIVersion: "v1beta"},
	})
	if err != nil {
		return nil, errors.New("the Gemini SDK refused the provider's settings") // its own error quotes the key
	}
	return &Model{endpoint: endpoint, client: client}, nil
}

// Generate implements llm.Model. The SDK's types round numbers and drop empty
// fields, so the request's body is our own, and parts are read from a copy of
// the response.
func (m *Model) Generate(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	return m.endpoint.Attempt(ctx, func(ctx context.Context) (llm.Reply, error) {
		body, err := encode(req)
		if err != nil {
			return llm.Reply{}, err
		}
		r := &response{onText: onText}
		chunks := m.client.Models.GenerateContentStream(context.WithValue(ctx, copyKey{}, &r.raw), req.Model, nil, &genai.GenerateContentConfig{
			AutomaticContinuation: new(false),
			HTTPOptions:           &genai.HTTPOptions{ExtrasRequestProvider: func(map[string]any) map[string]any { return body }},
		})
		for chunk, err := range chunks {
			if err != nil {
				return llm.Reply{}, r.failure(err)
			}
			r.add(chunk)
		}
		return r.reply()
	})
}

// copyKey is the context key of the *rawCopy that a response is copied into.
type copyKey struct{}

// rawCopy is a response as it came.
type rawCopy struct {
	bytes.Buffer
	begun bool
	err   error // what broke the stream
}

type copier struct{ next http.RoundTripper }

func (c copier) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Header.Get("X-Goog-Api-Key") == noKey {
		req = req.Clone(req.Context())
		req.Header.Del("X-Goog-Api-Key")
	}
	res, err := c.next.RoundTrip(req)
	if raw, ok := req.Context().Value(copyKey{}).(*rawCopy); ok && err == nil {
		raw.begun = true
		res.Body = copiedBody{res.Body, raw}
	}
	return res, err
}

type copiedBody struct {
	io.ReadCloser
	raw *rawCopy
}

// Read keeps a failure from the SDK, which would print it to the global log.
func (b copiedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.raw.Write(p[:n])
	if err != nil && err != io.EOF {
		b.raw.err, err = err, io.EOF
	}
	return n, err
}
