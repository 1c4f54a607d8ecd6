// Package compatible speaks Chat Completions, as OpenAI and the many servers
// modelled on it do.
package compatible

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// Model is a Chat Completions server.
type Model struct {
	endpoint *wire.Endpoint
	client   openai.Client
}

// New returns the provider's model.
func New(p config.Provider) *Model {
	endpoint := wire.NewEndpoint(p)
	// Not NewClient, which would send OpenAI's keys from the environment to this server.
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
		reply, err := m.exchange(ctx, req, false, onText)
		// DeepSeek wants the field even on steps that it did not write. Others refuse it, so it goes only on demand.
		if failure, ok := errors.AsType[*llm.Error](err); ok && failure.Cause == llm.ReplayRefused && strings.Contains(failure.Detail, "reasoning_content") {
			return m.exchange(ctx, req, true, onText)
		}
		return reply, err
	})
}

// exchange does without the SDK's message types and accumulator, which lose
// reasoning and fuse calls that share an index.
func (m *Model) exchange(ctx context.Context, req llm.Request, padReasoning bool, onText func(string)) (llm.Reply, error) {
	body, err := encode(req, padReasoning)
	if err != nil {
		return llm.Reply{}, err
	}
	var res *http.Response
	if err := m.client.Post(ctx, "chat/completions", body, &res); err != nil {
		return llm.Reply{}, err
	}
	events := ssestream.NewDecoder(res)
	defer func() { _ = events.Close() }()
	r := response{onText: onText}
	for !r.done && events.Next() {
		if err := r.add(events.Event()); err != nil {
			return llm.Reply{}, err
		}
	}
	if err := events.Err(); err != nil {
		return llm.Reply{}, err
	}
	return r.reply()
}
