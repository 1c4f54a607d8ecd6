// Package gemini speaks Google's Gemini API.
package gemini

import (
	"context"
	"net/url"
	"strings"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// Model is a Gemini server.
type Model struct{ endpoint *wire.Endpoint }

// New returns the provider's model.
func New(p config.Provider) *Model {
	return &Model{wire.NewEndpoint(p, "https://generativelanguage.googleapis.com", map[string]string{"X-Goog-Api-Key": p.APIKey})}
}

// Generate implements llm.Model.
func (m *Model) Generate(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	return m.endpoint.Attempt(ctx, func(ctx context.Context) (llm.Reply, error) {
		body, err := encode(req)
		if err != nil {
			return llm.Reply{}, err
		}
		return read(m.endpoint.Post(ctx, path(req.Model), url.Values{"alt": {"sse"}}, body), onText)
	})
}

func path(model string) string {
	if !strings.HasPrefix(model, "models/") && !strings.HasPrefix(model, "tunedModels/") {
		model = "models/" + model
	}
	return "v1beta/" + model + ":streamGenerateContent"
}
