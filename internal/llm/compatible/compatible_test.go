package compatible_test

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/compatible"
	"countersign/internal/llm/llmtest"
)

const finished = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`

func delta(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }

func fragment(fields string) string { return delta(`"tool_calls":[{` + fields + `}]`) }

func stream(data ...string) llmtest.Step {
	return llmtest.Step{Raw: ": keep-alive\n\ndata: " + strings.Join(data, "\n\ndata: ") + "\n\n"}
}

// generate makes one attempt, with the earlier replies as history.
func generate(t testing.TB, url string, earlier ...llm.Reply) (llm.Reply, error) {
	req := llm.Request{Model: "m", Tools: []llm.Tool{{Name: "pay", Parameters: json.RawMessage(`{"type":"object","properties":{}}`)}}, Messages: []llm.Message{{Text: "Hi."}}}
	for _, reply := range earlier {
		m := llm.Message{Assistant: true, Text: reply.Text, Native: reply.Native}
		for _, c := range reply.Calls {
			m.Calls = append(m.Calls, llm.Call{ModelCall: c, Result: approval.ModelResult{Text: "Paid."}})
		}
		req.Messages = append(req.Messages, m)
	}
	return compatible.New(config.Provider{BaseURL: url}).Generate(t.Context(), req, func(string) {})
}

func TestFragmentsJoinIntoCalls(t *testing.T) {
	for name, c := range map[string]struct{ fragments, want []string }{
		"interleaved by index": {[]string{
			`"index":0,"id":"a","function":{"name":"pay","arguments":"{\"n\":"}`, `"index":1,"id":"b","function":{"name":"pay","arguments":"{\"n\":"}`,
			`"index":0,"function":{"arguments":"1}"}`, `"index":1,"function":{"arguments":"2}"}`,
		}, []string{`a pay {"n":1}`, `b pay {"n":2}`}},
		"all at index 0": {[]string{
			`"index":0,"id":"a","function":{"name":"pay","arguments":""}`, `"index":0,"id":"b","function":{"name":"pay","arguments":"{\"n\":2}"}`,
		}, []string{`a pay {}`, `b pay {"n":2}`}},
		"without index or id": {[]string{
			`"function":{"name":"pay","arguments":"{\"n\":1}"}`, `"id":"","function":{"name":"pay"}`, `"function":{"arguments":"{\"n\":1}"}`,
		}, []string{` pay {"n":1}`, ` pay {"n":1}`}},
		"one index and id for two calls": {[]string{
			`"id":"a","function":{"name":"pay","arguments":"{\"n\":1}"}`, `"id":"a","function":{"name":"pay","arguments":"{\"n\":2}"}`,
		}, []string{`a pay {"n":1}`, `a pay {"n":2}`}},
		"a new id on each fragment": {[]string{
			`"id":"a","function":{"name":"pay","arguments":"{\"n\""}`, `"id":"b","function":{"name":null,"arguments":":1}"}`,
		}, []string{`a pay {"n":1}`}},
		"the name on each fragment": {[]string{
			`"id":"a","function":{"name":"pay","arguments":"{\"n\""}`, `"function":{"name":"pay","arguments":":1}"}`, `"function":{"name":"pay","arguments":""}`,
		}, []string{`a pay {"n":1}`}},
		"the whole call repeated": {[]string{
			`"id":"a","function":{"name":"pay","arguments":"{\"n\":1}"}`, `"id":"a","function":{"name":"pay","arguments":"{\"n\":1}"}`,
		}, []string{`a pay {"n":1}`}},
		"the name in pieces": {[]string{
			`"id":"a","function":{"name":"p"}`, `"function":{"name":"ay","arguments":null}`,
		}, []string{`a pay {}`}},
		"arguments as an object": {[]string{
			`"id":"a","function":{"name":"pay","arguments":{"n": 9007199254740993}}`,
		}, []string{`a pay {"n": 9007199254740993}`}},
	} {
		t.Run(name, func(t *testing.T) {
			var data, got []string
			for _, f := range c.fragments {
				data = append(data, fragment(f))
			}
			s := llmtest.New(t, config.OpenAICompatible)
			s.Script(stream(append(data, finished)...))
			reply, err := generate(t, s.URL())
			require.NoError(t, err)
			for _, call := range reply.Calls {
				got = append(got, call.ProviderID+" "+call.Name+" "+call.Arguments)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestHowAStreamMayEnd(t *testing.T) {
	whole, half := fragment(`"function":{"name":"pay","arguments":"{}"}`), fragment(`"function":{"name":"pay","arguments":"{\"n\":5"}`)
	for name, c := range map[string]struct {
		data []string
		want llm.Cause
	}{
		"a finish reason alone":      {data: []string{whole, finished}},
		"[DONE] alone":               {data: []string{whole, "[DONE]"}},
		"a null error":               {data: []string{whole, `{"error":null,"usage":null,"choices":null}`, finished}},
		"neither":                    {[]string{whole}, llm.CutOff},
		"[DONE] inside a call":       {[]string{half, "[DONE]"}, llm.CutOff},
		"an error with a status":     {[]string{whole, `{"error":{"code":429,"message":"Upstream is busy."}}`, "[DONE]"}, llm.RateLimited},
		"an error as a string":       {[]string{whole, `{"error":"the runner stopped"}`}, llm.Unavailable},
		"an error inside the choice": {[]string{whole, `{"choices":[{"error":{"code":402,"message":"No credit."}}]}`, finished}, llm.NoQuota},
		"an error as finish reason":  {[]string{whole, `{"choices":[{"finish_reason":"error"}]}`, "[DONE]"}, llm.Unavailable},
		"a refusal":                  {[]string{delta(`"refusal":"No."`), finished}, llm.Refused},
	} {
		t.Run(name, func(t *testing.T) {
			s := llmtest.New(t, config.OpenAICompatible)
			s.Script(stream(c.data...))
			reply, err := generate(t, s.URL())
			if c.want == "" {
				require.NoError(t, err)
				assert.Len(t, reply.Calls, 1)
				return
			}
			var failure *llm.Error
			require.ErrorAs(t, err, &failure)
			assert.Equal(t, c.want, failure.Cause)
			assert.Empty(t, reply.Calls)
		})
	}
}

func TestEachServersReasoningGoesBack(t *testing.T) {
	s := llmtest.New(t, config.OpenAICompatible)
	s.Script(stream(
		delta(`"reasoning_content":"Deep","reasoning":"Lla","reasoning_details":[{"type":"reasoning.text","index":0,"text":"Rou","signature":null}]`),
		delta(`"reasoning_content":"Seek","reasoning":"ma","reasoning_details":[{"type":"reasoning.text","index":0,"text":"ter"}]`),
		delta(`"reasoning_content":null,"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"c2ln"},{"type":"reasoning.encrypted","data":"b25l"},{"type":"reasoning.encrypted","data":"dHdv"}]`),
		fragment(`"id":"a","function":{"name":"pay","arguments":"{}"},"extra_content":{"google":{"thought_signature":"Z2Vt"}}`),
		finished,
	))
	reply, err := generate(t, s.URL())
	require.NoError(t, err)
	_, err = generate(t, s.URL(), reply)
	require.NoError(t, err)

	var sent struct{ Messages []json.RawMessage }
	require.NoError(t, json.Unmarshal(s.Requests()[1].Body, &sent))
	assert.JSONEq(t, `{"role":"assistant","content":null,"reasoning_content":"DeepSeek","reasoning":"Llama",
		"reasoning_details":[{"type":"reasoning.text","index":0,"text":"Router","signature":"c2ln"},{"type":"reasoning.encrypted","data":"b25l"},{"type":"reasoning.encrypted","data":"dHdv"}],
		"tool_calls":[{"id":"a","type":"function","function":{"name":"pay","arguments":"{}"},"extra_content":{"google":{"thought_signature":"Z2Vt"}}}]}`, string(sent.Messages[1]))
}

func TestEmptyReasoningIsSentOnlyToAServerThatDemandsIt(t *testing.T) {
	s := llmtest.New(t, config.OpenAICompatible)
	s.Script(llmtest.Step{Status: 400, Error: "Missing `reasoning_content` field in the assistant message."})
	_, err := generate(t, s.URL(), llm.Reply{Calls: []approval.ModelCall{{Name: "pay"}}})
	require.NoError(t, err)
	assert.NotContains(t, string(s.Requests()[0].Body), "reasoning_content")
	assert.Contains(t, string(s.Requests()[1].Body), `"reasoning_content":""`)
}

func TestANullOptionRemovesADefault(t *testing.T) {
	s := llmtest.New(t, config.OpenAICompatible)
	req := llm.Request{Model: "m", Messages: []llm.Message{{Text: "Hi."}}, Options: map[string]json.RawMessage{"stream_options": json.RawMessage("null")}}
	reply, _, err := llm.Ask(t.Context(), compatible.New(config.Provider{BaseURL: s.URL()}), req, nil)
	require.NoError(t, err)
	assert.NotContains(t, string(s.Requests()[0].Body), "stream_options")
	assert.Zero(t, reply.Tokens)
}

// BenchmarkStep includes the scripted server's share.
func BenchmarkStep(b *testing.B) {
	server := httptest.NewServer(llmtest.Handler(config.OpenAICompatible, func(llmtest.Request) llmtest.Step {
		return llmtest.Step{Calls: []llmtest.Call{{Name: "pay", Arguments: `{"order":"A-17","amount":500.10}`}}}
	}))
	defer server.Close()
	b.ReportAllocs()
	for b.Loop() {
		_, err := generate(b, server.URL)
		require.NoError(b, err)
	}
}
