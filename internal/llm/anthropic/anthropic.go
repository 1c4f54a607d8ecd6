// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"context"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// Model is a Messages server.
type Model struct{ endpoint *wire.Endpoint }

// New returns the provider's model.
func New(p config.Provider) *Model {
	header := map[string]string{"Authorization": wire.Bearer(p.APIKey), "Anthropic-Version": "2026-10-21"}
	return &Model{wire.NewEndpoint(p, "https://api.anthropic.com", header)}
}

// Generate implements llm.Model.
func (m *Model) Generate(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	return m.endpoint.Attempt(ctx, func(ctx context.Context) (llm.Reply, error) {
		body, err := encode(req)
		if err != nil {
			return llm.Reply{}, err
		}
		return read(m.endpoint.Post(ctx, "v1/messages", nil, body), onText)
	})
}
