package providers_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
)

// TestLiveProvider spends a few hundred tokens at a real provider. CONTRIBUTING.md says how to run it.
func TestLiveProvider(t *testing.T) {
	kind := config.ProviderKind(os.Getenv("COUNTERSIGN_LIVE_KIND"))
	if kind == "" {
		t.Skip("COUNTERSIGN_LIVE_KIND does not name a kind of provider to call")
	}
	f := &fixture{t: t, provider: config.Provider{Kind: kind, BaseURL: os.Getenv("COUNTERSIGN_LIVE_URL"), APIKey: os.Getenv("COUNTERSIGN_LIVE_KEY")}}
	f.req.Model = os.Getenv("COUNTERSIGN_LIVE_MODEL")
	if extra := os.Getenv("COUNTERSIGN_LIVE_OPTIONS"); extra != "" {
		f.req.Options = options(t, extra)
	}
	roundTrip(t, f)
}

// The live test is worth its tokens only if it passes against a provider that behaves.
func TestTheLiveRoundTripPassesAgainstTheStrictServers(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.Respond(func(req llmtest.Request) llmtest.Step {
			if req.Last().Role == "tool" {
				return llmtest.Step{Text: req.Last().Text}
			}
			return llmtest.Step{Calls: []llmtest.Call{{Name: req.Choice, Arguments: `{"order":"A-17"}`}}}
		})
		roundTrip(t, f)
	})
}

// roundTrip has the model make a call, then replays the step natively and in neutral form.
func roundTrip(t *testing.T, f *fixture) {
	f.req.Instructions = "Use the tool to answer. Quote the tracking code exactly."
	f.req.Tools = []llm.Tool{{Name: "track_order", Description: "Get an order's tracking code.", Parameters: json.RawMessage(`{"type":"object","properties":{"order":{"type":"string"}},"required":["order"]}`)}}
	f.req.Messages = []llm.Message{{Text: "What is the tracking code of order A-17?"}}
	f.req.Choice = approval.ToolChoice{Mode: approval.ChoiceTool, Tool: "track_order"}
	reply, err := f.ask()
	require.NoError(t, err)
	require.Len(t, reply.Calls, 1)
	assert.Contains(t, reply.Calls[0].Arguments, "A-17")

	step := answered(reply)
	step.Calls[0].Result.Text = "The tracking code is ZX4471."
	f.req.Messages, f.req.Choice = append(f.req.Messages, step), approval.ToolChoice{}
	for _, form := range []string{"native", "neutral"} {
		reply, err = f.model().Generate(t.Context(), f.req, func(string) {}) // not Ask, which would hide a refused replay
		require.NoError(t, err, form)
		assert.Contains(t, reply.Text, "ZX4471", form)
		f.forgetNative()
	}
}
