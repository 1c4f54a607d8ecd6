// Package openai speaks OpenAI's Responses API.
package openai

import (
	"context"
	"errors"
	"slices"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// Model is a Responses server.
type Model struct{ endpoint *wire.Endpoint }

// New returns the provider's model.
func New(p config.Provider) *Model { return &Model{wire.OpenAI(p)} }

// Generate implements llm.Model.
func (m *Model) Generate(ctx context.Context, req llm.Request, onText func(string)) (llm.Reply, error) {
	return m.endpoint.Attempt(ctx, func(ctx context.Context) (llm.Reply, error) {
		body, err := encode(req)
		if err != nil {
			return llm.Reply{}, err
		}
		reply, err := read(m.endpoint.Post(ctx, "responses", nil, body), onText)
		// A server may write items that it does not take back, and its refusal has no fixed words.
		if failure, ok := errors.AsType[*llm.Error](err); ok && failure.Cause == llm.BadRequest && slices.ContainsFunc(req.Messages, hasUnusedItem) {
			return reply, llm.Fail(llm.ReplayRefused, failure.Detail)
		}
		return reply, err
	})
}

func hasUnusedItem(m llm.Message) bool {
	items, err := wire.Stored(m)
	return err == nil && slices.ContainsFunc(items, func(item wire.Object) bool {
		return !slices.Contains([]string{"message", "function_call", "reasoning"}, item.Text("type"))
	})
}
