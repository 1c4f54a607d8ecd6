// Package openai speaks OpenAI's Responses API.
package openai

import (
	"cmp"
	"context"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// Model is a Responses server.
type Model struct {
	endpoint *wire.Endpoint
	client   openai.Client
}

// New returns the provider's model.
func New(p config.Provider) *Model {
	endpoint := wire.NewEndpoint(p)
	// Not NewClient, which would send the environment's keys to any base URL.
	return &Model{endpoint: endpoint, client: openai.Client{Options: []option.RequestOption{
		option.WithBaseURL(cmp.Or(p.BaseURL, "https://api.openai.com/v1")),
		option.WithAPIKey(p.APIKey),
		option.WithHTTPClient(&http.Client{Transport: endpoint}),
		option.WithMaxRetries(0),
	}}}
}

// Generate implements llm.Model.
func (m *Model) Generate(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	return m.endpoint.Attempt(ctx, func(ctx context.Context) (llm.Reply, error) {
		body, err := encode(req)
		if err != nil {
			return llm.Reply{}, err
		}
		var res *http.Response
		if err := m.client.Post(ctx, "responses", body, &res); err != nil {
			return llm.Reply{}, err
		}
		events := ssestream.NewDecoder(res)
		defer func() { _ = events.Close() }()
		return read(events, onText)
	})
}
