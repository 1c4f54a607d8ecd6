package providers_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
	"countersign/internal/llm/providers"
)

func TestAnAnswerComesWithItsDraftsAndUsage(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		reply := f.step(llmtest.Step{Text: "Grüß <b>dich</b>\n", Reasoning: "Never shown."})
		assert.Equal(t, "Grüß <b>dich</b>\n", reply.Text)
		assert.Equal(t, []string{"Grüß", reply.Text}, f.drafts)
		assert.Equal(t, []int64{llmtest.InputTokens, llmtest.OutputTokens}, []int64{f.usage.Reported.Input, f.usage.Reported.Output})
		assert.Zero(t, f.usage.Estimated)
		assert.Empty(t, reply.Calls)

		sent := f.last()
		assert.Equal(t, "m1", sent.Model)
		assert.Equal(t, "You help.", sent.Instructions)
		assert.Equal(t, []string{"refund", "lookup"}, sent.Tools)
		assert.Equal(t, []llmtest.Message{{Role: "user", Text: "Refund me."}}, sent.Messages)
		assert.Contains(t, string(sent.Body), refundSchema)
	})
}

func TestTextArrivesBeforeTheResponseEnds(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		hold := make(chan struct{})
		f.Script(llmtest.Step{Text: "One moment.", Wait: hold})
		reply, _, err := llm.Ask(t.Context(), f.model(), f.req, func(draft string) {
			if draft == "One" {
				close(hold)
			}
		})
		require.NoError(t, err)
		assert.Equal(t, "One moment.", reply.Text)
	})
}

func TestParallelCallsKeepTheirBytes(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		const exact = `{"z": 9007199254740993, "amount":500.10,"to":"<é\u202e>","z":[true,1e2]}`
		reply := f.step(llmtest.Step{Calls: []llmtest.Call{{ID: "a", Name: "refund", Arguments: exact}, {ID: "b", Name: "lookup"}}})
		assert.Equal(t, []approval.ModelCall{{ProviderID: "a", Name: "refund", Arguments: exact}, {ProviderID: "b", Name: "lookup", Arguments: "{}"}}, reply.Calls)

		f.step()
		sent := f.last().Messages
		assert.Contains(t, sent[1].Calls[0].Arguments, "9007199254740993")
		assert.Contains(t, sent[1].Calls[0].Arguments, "500.10")
		assert.Equal(t, []llmtest.Message{{Role: "tool", CallID: "a", Text: "result 0"}, {Role: "tool", CallID: "b", Text: "result 1"}}, sent[2:])
	})
}

func TestEachToolChoiceIsSent(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		for want, choice := range map[string]approval.ToolChoice{
			"": {}, "auto": {Mode: approval.ChoiceAuto}, "none": {Mode: approval.ChoiceNone},
			"required": {Mode: approval.ChoiceRequired}, "refund": {Mode: approval.ChoiceTool, Tool: "refund"},
		} {
			f.req.Choice = choice
			f.Script(refund(`{}`))
			reply, err := f.ask()
			require.NoError(t, err)
			assert.Equal(t, want, f.last().Choice)
			assert.False(t, reply.ChoiceIgnored)
		}
	})
}

func TestAChoiceWithoutToolsIsNotSent(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.req.Tools, f.req.Choice = nil, approval.ToolChoice{Mode: approval.ChoiceRequired}
		assert.False(t, f.step().ChoiceIgnored)
		assert.Empty(t, f.last().Choice)
		assert.Empty(t, f.field("tools"))
	})
}

func TestARefusedChoiceIsDroppedAndStillChecked(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.req.Choice = approval.ToolChoice{Mode: approval.ChoiceTool, Tool: "lookup"}
		reply := f.step(llmtest.Step{Status: 400, Error: "This model does not support that tool_choice."}, refund(`{}`))
		require.Len(t, f.Requests(), 2)
		assert.Empty(t, f.last().Choice)
		assert.True(t, reply.ChoiceIgnored, "another tool was called")
	})
}

func TestAnIgnoredChoiceIsReported(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.req.Choice = approval.ToolChoice{Mode: approval.ChoiceRequired}
		assert.True(t, f.step(llmtest.Step{Text: "No."}).ChoiceIgnored)
		assert.Len(t, f.Requests(), 1)
	})
}

func TestOptionsAndHeadersAreSent(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.provider.Headers = map[string]string{"x-team": "billing"}
		f.req.Options = options(t, `{"temperature":0.10,"seed":9007199254740993}`)
		f.step()
		assert.Equal(t, "billing", f.last().Header.Get("X-Team"))
		assert.Contains(t, string(f.last().Body), `"temperature":0.10`)
		assert.Contains(t, string(f.last().Body), `"seed":9007199254740993`)
		h := f.last().Header
		assert.Equal(t, key, strings.TrimPrefix(h.Get("Authorization"), "Bearer ")+h.Get("X-Api-Key")+h.Get("X-Goog-Api-Key"))
	})
}

func TestOptionsCannotTakeOverTheLoop(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		f.req.Options = options(t, `{"tool_choice":"required"}`)
		_, err := f.ask()
		assert.Equal(t, llm.BadOptions, asFailure(t, err).Cause)
		assert.ErrorContains(t, err, "tool_choice")
		assert.Empty(t, f.Requests())
	})
}

func TestNothingFromTheEnvironmentIsSent(t *testing.T) {
	for _, name := range []string{
		"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID",
		"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "GOOGLE_GENAI_API_VERSION",
	} {
		t.Setenv(name, "from-environment")
	}
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Secret: from-environment")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Secret: from-environment")
	t.Setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
	for _, kind := range llmtest.Kinds() {
		f := newFixture(t, kind)
		f.provider.APIKey = ""
		f.step()
		for name, values := range f.last().Header {
			assert.NotContains(t, strings.Join(values, " "), "from-environment", "%s: %s", kind, name)
			assert.NotContains(t, []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"}, name, kind)
		}
	}
}

func TestCancellingEndsAHeldResponse(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		f.Script(llmtest.Step{Text: "One moment.", Wait: make(chan struct{})})
		_, _, err := llm.Ask(ctx, f.model(), f.req, func(string) { cancel() })
		assert.Equal(t, context.Canceled, err)
		assert.Len(t, f.Requests(), 1)
	})
}

func TestConnectionsAreUsedAgain(t *testing.T) {
	forEachKind(t, func(t *testing.T, f *fixture) {
		const requests = 10
		var connections atomic.Int32
		answer := llmtest.Handler(f.provider.Kind, func(llmtest.Request) llmtest.Step { return llmtest.Step{Text: "Hi."} })
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer.ServeHTTP(w, r)
			w.(http.Flusher).Flush() // so that the body's end comes apart from the last event
		}))
		server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		}
		server.Start()
		defer server.Close()
		f.provider.BaseURL = server.URL
		model := f.model()
		for range requests {
			_, err := model.Generate(t.Context(), f.req, func(string) {})
			require.NoError(t, err)
		}
		assert.Less(t, int(connections.Load()), requests/2)
	})
}

func TestAnUnknownKindIsRefused(t *testing.T) {
	_, err := providers.New(config.Provider{Kind: "telegraph"})
	assert.ErrorContains(t, err, "telegraph")
}
