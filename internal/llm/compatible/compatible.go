// Package compatible speaks Chat Completions, as OpenAI and the many servers
// modelled on it do.
package compatible

import (
	"context"
	"errors"
	"strings"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// Model is a Chat Completions server.
type Model struct{ endpoint *wire.Endpoint }

// New returns the provider's model.
func New(p config.Provider) *Model { return &Model{wire.OpenAI(p)} }

// Generate implements llm.Model.
func (m *Model) Generate(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	return m.endpoint.Attempt(ctx, func(ctx context.Context) (llm.Reply, error) {
		var d demands
		for {
			body, err := encode(req, d)
			if err != nil {
				return llm.Reply{}, err
			}
			reply, err := read(m.endpoint.Post(ctx, "chat/completions", nil, body), onText)
			if !d.learn(err) {
				return reply, err
			}
		}
	})
}

// demands are what one server insists on and another would refuse or lose by,
// so each is met only after a refusal that names it.
type demands struct {
	reasoning bool // DeepSeek wants the field even on steps that it did not write
	shortIDs  bool // Mistral takes only ids that look like its own
}

// learn reports whether the error is a new demand.
func (d *demands) learn(err error) bool {
	failure, ok := errors.AsType[*llm.Error](err)
	if !ok {
		return false
	}
	before := *d
	d.reasoning = d.reasoning || failure.Cause == llm.ReplayRefused && strings.Contains(failure.Detail, "reasoning_content")
	d.shortIDs = d.shortIDs || strings.Contains(failure.Detail, "length of 9") || strings.Contains(failure.Detail, "with length 9")
	return *d != before
}
