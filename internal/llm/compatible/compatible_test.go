package compatible_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/compatible"
	"countersign/internal/llm/llmtest"
)

func TestAStreamedCallArrivesWhole(t *testing.T) {
	s := llmtest.New(t, config.OpenAICompatible)
	s.Script(llmtest.Step{Status: 500}, llmtest.Step{Text: "One moment.", Calls: []llmtest.Call{{Name: "pay", Arguments: `{"amount": 500.10}`}}})
	reply, err := llm.Ask(t.Context(), compatible.New(config.Provider{BaseURL: s.URL()}), llm.Request{Model: "m", Tools: []llm.Tool{{Name: "pay"}}, Messages: []llm.Message{{Text: "Hi"}}}, nil)
	require.NoError(t, err)
	require.Equal(t, "One moment.", reply.Text)
	require.Equal(t, `{"amount": 500.10}`, reply.Calls[0].Arguments)
}
