// Package sdkcheck_test holds each adapter against its vendor's SDK, which the
// program does without. Our request goes through the SDK's types, where a field
// that it does not know is lost, and then both read the same stream.
package sdkcheck_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genai"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
	"countersign/internal/llm/providers"
)

const key = "test-key"

// reading is what either side makes of a response.
type reading struct {
	text          string
	calls         []string
	input, output int64
}

func (r *reading) addCall(id, name, arguments string) {
	r.calls = append(r.calls, fmt.Sprint(id, " ", name, " ", approval.Canonical([]byte(arguments))))
}

func TestEachAdapterAgreesWithItsSDK(t *testing.T) {
	for kind, throughSDK := range map[config.ProviderKind]func(t *testing.T, url string, body []byte) reading{
		config.OpenAICompatible: chatCompletions, config.OpenAI: openAIResponses, config.Anthropic: messages, config.Gemini: generateContent,
	} {
		t.Run(string(kind), func(t *testing.T) {
			server := llmtest.New(t, kind)
			server.Respond(func(llmtest.Request) llmtest.Step {
				return llmtest.Step{Text: "On it.", Calls: []llmtest.Call{{ID: "b", Name: "refund", Arguments: `{"amount":18.5}`}}}
			})
			ours := throughAdapter(t, config.Provider{Kind: kind, BaseURL: server.URL(), APIKey: key})
			assert.Equal(t, throughSDK(t, server.URL(), server.Requests()[1].Body), ours)

			sent, theirs := server.Requests()[1], server.Requests()[2]
			assert.JSONEq(t, withoutDefaults(theirs.Body), string(sent.Body))
			assert.Equal(t, theirs.URL, sent.URL)
			for _, header := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Anthropic-Version", "Content-Type"} {
				assert.Equal(t, theirs.Header.Get(header), sent.Header.Get(header), header)
			}
		})
	}
}

// withoutDefaults removes what Gemini's SDK adds to any request.
func withoutDefaults(body []byte) string {
	return strings.NewReplacer(`"generationConfig":{},`, "", `"You help."}],"role":"user"`, `"You help."}]`).Replace(string(body))
}

func throughAdapter(t *testing.T, provider config.Provider) reading {
	model, err := providers.New(provider)
	require.NoError(t, err)
	req := llm.Request{
		Model: "m1", Instructions: "You help.", Choice: approval.ToolChoice{Mode: approval.ChoiceRequired},
		Tools:    []llm.Tool{{Name: "refund", Description: "Refund.", Parameters: json.RawMessage(`{"type":"object","properties":{"amount":{"type":"number"}}}`)}},
		Messages: []llm.Message{{Text: "Refund me."}},
	}
	first, _, err := llm.Ask(t.Context(), model, req, nil)
	require.NoError(t, err)
	if provider.Kind == config.OpenAI {
		first.Native = nil // its SDK drops the id of a message that is replayed
	}
	failed := llm.Call{ModelCall: first.Calls[0], Result: approval.ModelResult{Text: "Too much.", Failed: true}}
	req.Messages = append(req.Messages, llm.Message{Assistant: true, Text: first.Text, Calls: []llm.Call{failed}, Native: first.Native}, llm.Message{Text: "Less, then."})
	reply, _, err := llm.Ask(t.Context(), model, req, nil)
	require.NoError(t, err)
	r := reading{text: reply.Text, input: reply.Tokens.Input, output: reply.Tokens.Output}
	for _, c := range reply.Calls {
		r.addCall(c.ProviderID, c.Name, c.Arguments)
	}
	return r
}

func decode[T any](t *testing.T, body []byte) (v T) {
	require.NoError(t, json.Unmarshal(body, &v))
	return v
}

func chatCompletions(t *testing.T, url string, body []byte) reading {
	service := openai.NewChatCompletionService(option.WithBaseURL(url), option.WithAPIKey(key))
	stream := service.NewStreaming(t.Context(), decode[openai.ChatCompletionNewParams](t, body))
	var whole openai.ChatCompletionAccumulator
	for stream.Next() {
		require.True(t, whole.AddChunk(stream.Current()))
	}
	require.NoError(t, stream.Err())
	r := reading{text: whole.Choices[0].Message.Content, input: whole.Usage.PromptTokens, output: whole.Usage.CompletionTokens}
	for _, c := range whole.Choices[0].Message.ToolCalls {
		r.addCall(c.ID, c.Function.Name, c.Function.Arguments)
	}
	return r
}

func openAIResponses(t *testing.T, url string, body []byte) reading {
	service := responses.NewResponseService(option.WithBaseURL(url), option.WithAPIKey(key))
	stream := service.NewStreaming(t.Context(), decode[responses.ResponseNewParams](t, body))
	var whole responses.Response
	for stream.Next() {
		whole = stream.Current().Response
	}
	require.NoError(t, stream.Err())
	r := reading{text: whole.OutputText(), input: whole.Usage.InputTokens, output: whole.Usage.OutputTokens}
	for _, item := range whole.Output {
		if c := item.AsFunctionCall(); item.Type == "function_call" {
			r.addCall(c.CallID, c.Name, c.Arguments)
		}
	}
	return r
}

func messages(t *testing.T, url string, body []byte) reading {
	client := anthropic.NewClient(anthropicoption.WithoutEnvironmentDefaults(), anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey(key))
	stream := client.Messages.NewStreaming(t.Context(), decode[anthropic.MessageNewParams](t, body))
	var whole anthropic.Message
	for stream.Next() {
		require.NoError(t, whole.Accumulate(stream.Current()))
	}
	require.NoError(t, stream.Err())
	r := reading{input: whole.Usage.InputTokens + whole.Usage.CacheReadInputTokens, output: whole.Usage.OutputTokens}
	for _, block := range whole.Content {
		if r.text += block.Text; block.Type == "tool_use" {
			r.addCall(block.ID, block.Name, string(block.Input))
		}
	}
	return r
}

func generateContent(t *testing.T, url string, body []byte) (r reading) {
	server := genai.HTTPOptions{BaseURL: url, APIVersion: "v1beta"}
	client, err := genai.NewClient(t.Context(), &genai.ClientConfig{Backend: genai.BackendGeminiAPI, APIKey: key, HTTPOptions: server})
	require.NoError(t, err)
	contents := decode[struct{ Contents []*genai.Content }](t, body).Contents
	for chunk, err := range client.Models.GenerateContentStream(t.Context(), "m1", contents, decode[*genai.GenerateContentConfig](t, body)) {
		require.NoError(t, err)
		for _, part := range chunk.Candidates[0].Content.Parts {
			if r.text += part.Text; part.FunctionCall != nil {
				arguments, err := json.Marshal(part.FunctionCall.Args)
				require.NoError(t, err)
				r.addCall(part.FunctionCall.ID, part.FunctionCall.Name, string(arguments))
			}
		}
		if u := chunk.UsageMetadata; u != nil {
			r.input, r.output = int64(u.PromptTokenCount), int64(u.CandidatesTokenCount+u.ThoughtsTokenCount)
		}
	}
	return r
}
