// Package providers chooses the adapter for a provider.
package providers

import (
	"fmt"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/anthropic"
	"countersign/internal/llm/compatible"
	"countersign/internal/llm/gemini"
	"countersign/internal/llm/openai"
)

// New returns the model for a provider. It contacts nothing.
func New(p config.Provider) (llm.Model, error) {
	switch p.Kind {
	case config.OpenAICompatible:
		return compatible.New(p), nil
	case config.OpenAI:
		return openai.New(p), nil
	case config.Anthropic:
		return anthropic.New(p), nil
	case config.Gemini:
		return gemini.New(p), nil
	}
	return nil, fmt.Errorf("unknown provider kind %q", p.Kind)
}
