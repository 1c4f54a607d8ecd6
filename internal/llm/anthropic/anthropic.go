// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"context"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// Model is a Messages server.
type Model struct {
	endpoint *wire.Endpoint
	client   anthropic.Client
}

// New returns the provider's model.
func New(p config.Provider) *Model {
	endpoint := wire.NewEndpoint(p)
	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(),
		option.WithHTTPClient(&http.Client{Transport: endpoint}),
		option.WithMaxRetries(0),
	}
	if p.BaseURL != "" {
		options = append(options, option.WithBaseURL(p.BaseURL))
	}
	if p.APIKey != "" {
		options = append(options, option.WithAPIKey(p.APIKey))
	}
	return &Model{endpoint: endpoint, client: anthropic.NewClient(options...)}
}

// Generate implements llm.Model.
func (m *Model) Generate(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	return m.endpoint.Attempt(ctx, func(ctx context.Context) (llm.Reply, error) {
		body, err := encode(req)
		if err != nil {
			return llm.Reply{}, err
		}
		var res *http.Response
		if err := m.client.Post(ctx, "v1/messages", body, &res); err != nil {
			return llm.Reply{}, err
		}
		events := ssestream.NewDecoder(res)
		defer func() { _ = events.Close() }()
		return read(events, onText)
	})
}
