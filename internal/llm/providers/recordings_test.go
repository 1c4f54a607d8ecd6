package providers_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/config"
	"countersign/internal/llm"
	"countersign/internal/llm/llmtest"
)

// recordings returns the folder of real exchanges, laid out as <kind>/<case>/<n>.response.sse.
func recordings(t *testing.T) string {
	dir := os.Getenv("COUNTERSIGN_RECORDINGS")
	if dir == "" {
		t.Skip("COUNTERSIGN_RECORDINGS does not name a folder of recorded provider traffic")
	}
	return dir
}

func recorded(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join(recordings(t), name))
	require.NoError(t, err)
	return string(data)
}

func kindOf(name string) config.ProviderKind {
	kind, _, _ := strings.Cut(name, "/")
	return config.ProviderKind(kind)
}

// recordedCalls has the calls of every whole stream. One without calls is a final answer.
var recordedCalls = map[string][]string{
	"openai/reasoning-call-replay/1":              {`get_capital({"country":"PotatoLand"})`},
	"openai/reasoning-call-replay/2":              nil,
	"openai/reasoning-call-loop/1":                {`calculator({"a":12,"b":7,"op":"add"})`},
	"openai/reasoning-call-loop/2":                {`calculator({"a":19,"b":3,"op":"multiply"})`},
	"openai/reasoning-call-loop/3":                {`calculator({"a":57,"b":10,"op":"multiply"})`},
	"openai/reasoning-call-loop/4":                nil,
	"openai-compatible/parallel-no-args-replay/1": {`get_country({})`, `get_product_name({})`},
	"openai-compatible/parallel-no-args-replay/2": {`get_weather({"city":"Mexico City"})`},
	"openai-compatible/parallel-no-args-replay/3": {`final_result({"answers":[{`},
	"openai-compatible/reasoning-call/1":          {`weather({"location": "San Francisco"})`},
	"openai-compatible/error-in-stream/2":         {`get_something_by_name({"name":"example"})`},
	"openai-compatible/error-in-stream/3":         nil,
	"anthropic/server-tool-call-replay/1":         {`get_exchange_rate({"from_currency": "USD", "to_currency": "EUR"})`},
	"anthropic/server-tool-call-replay/2":         nil,
	"anthropic/no-args-call/1":                    {`updateIssueList({})`},
	"anthropic/thinking-signature/1":              nil,
	"anthropic/redacted-thinking/1":               nil,
	"gemini/signature-call-replay/1":              {`get_country({})`},
	"gemini/signature-call-replay/2":              nil,
}

var recordedFailures = map[string]struct {
	status int
	cause  llm.Cause
	wait   time.Duration
}{
	"openai/error-in-stream/1.response.sse":            {cause: llm.NoQuota},
	"openai/quota-429/1.response.json":                 {status: 429, cause: llm.NoQuota},
	"openai/bad-replay-400/2.response.json":            {status: 400, cause: llm.ReplayRefused},
	"openai-compatible/error-in-stream/1.response.sse": {cause: llm.MalformedCall},
	"openai-compatible/rate-limit-429/1.response.json": {status: 429, cause: llm.RateLimited},
	"gemini/rate-limit-429/1.response.json":            {status: 429, cause: llm.RateLimited, wait: 34400 * time.Millisecond},
	"gemini/parallel-partial-args/1.response.sse":      {cause: llm.MalformedCall},
}

func TestEveryRecordedStreamHasAnExpectation(t *testing.T) {
	streams, err := filepath.Glob(filepath.Join(recordings(t), "*", "*", "*.sse"))
	require.NoError(t, err)
	require.NotEmpty(t, streams)
	for _, path := range streams {
		name, err := filepath.Rel(recordings(t), path)
		require.NoError(t, err)
		name = filepath.ToSlash(name)
		_, whole := recordedCalls[strings.TrimSuffix(name, ".response.sse")]
		_, fails := recordedFailures[name]
		assert.True(t, whole || fails, name)
	}
}

func TestRecordedStreamsGiveTheirCalls(t *testing.T) {
	recordings(t)
	for name, want := range recordedCalls {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, kindOf(name))
			reply := f.step(llmtest.Step{Raw: recorded(t, name+".response.sse")})
			require.Len(t, reply.Calls, len(want))
			for i, call := range written(reply) {
				assert.True(t, strings.HasPrefix(call, want[i]), call)
				assert.True(t, json.Valid([]byte(reply.Calls[i].Arguments)), call)
			}
			if len(want) == 0 {
				require.NotEmpty(t, reply.Text)
				assert.Equal(t, reply.Text, f.drafts[len(f.drafts)-1])
			}
			assert.Positive(t, reply.Tokens.Input)
			assert.Positive(t, reply.Tokens.Output)
		})
	}
}

func TestRecordedStreamsCutShortGiveNoCalls(t *testing.T) {
	recordings(t)
	for name, calls := range recordedCalls {
		if len(calls) == 0 {
			continue
		}
		f, stream := newFixture(t, kindOf(name)), recorded(t, name+".response.sse")
		for _, tenths := range []int{1, 3, 5} {
			assert.Equal(t, llm.CutOff, f.failure(llmtest.Step{Raw: stream[:len(stream)*tenths/10]}).Cause, name)
		}
	}
}

func TestRecordedFailuresNameTheirCause(t *testing.T) {
	recordings(t)
	for name, want := range recordedFailures {
		failure := newFixture(t, kindOf(name)).failure(llmtest.Step{Status: want.status, Raw: recorded(t, name)})
		assert.Equal(t, want.cause, failure.Cause, name)
		assert.Equal(t, want.wait, failure.RetryAfter, name)
		assert.NotContains(t, failure.Error(), `"value"`, "arguments stay out of the log")
	}
}

// opaque returns the ids, signatures and block types in a JSON value, in order.
func opaque(t *testing.T, v any, keys ...string) (found []string) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			found = append(found, opaque(t, item, keys...)...)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if s, ok := v[name].(string); ok && slices.Contains(keys, name) {
				if name == "thoughtSignature" { // either alphabet of base64 is accepted
					raw, err := base64.StdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(s))
					require.NoError(t, err)
					s = fmt.Sprintf("%x", raw)
				}
				found = append(found, name+"="+s)
			}
			found = append(found, opaque(t, v[name], keys...)...)
		}
	}
	return found
}

func TestReplaysMatchThoseThatProvidersAccepted(t *testing.T) {
	recordings(t)
	for name, c := range map[string]struct {
		history string
		keys    []string
	}{
		"openai/reasoning-call-replay":              {"input", []string{"id", "call_id", "encrypted_content", "phase", "name", "arguments", "role"}},
		"openai-compatible/parallel-no-args-replay": {"messages", []string{"id", "tool_call_id", "name", "arguments", "role"}},
		"anthropic/server-tool-call-replay":         {"messages", []string{"id", "tool_use_id", "name", "query", "tool_name", "from_currency", "role"}},
		"gemini/signature-call-replay":              {"contents", []string{"thoughtSignature", "name", "role"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, kindOf(name))
			f.req.Instructions = ""
			var ours, accepted map[string]any
			require.NoError(t, json.Unmarshal([]byte(f.replayed(llmtest.Step{Raw: recorded(t, name+"/1.response.sse")})), &ours))
			require.NoError(t, json.Unmarshal([]byte(recorded(t, name+"/2.request.json")), &accepted))
			want := opaque(t, accepted[c.history], c.keys...)
			require.NotEmpty(t, want)
			assert.Equal(t, want, opaque(t, ours[c.history], c.keys...))
		})
	}
}

func TestRecordedReasoningGoesBack(t *testing.T) {
	recordings(t)
	for name, c := range map[string]struct{ event, field string }{
		"openai/reasoning-call-loop":        {"response.output_item.done", "encrypted_content"},
		"openai-compatible/reasoning-call":  {"", "reasoning_content"},
		"anthropic/thinking-signature":      {"", "signature"},
		"anthropic/redacted-thinking":       {"", "data"},
		"openai-compatible/error-in-stream": {"", "reasoning"},
	} {
		t.Run(name, func(t *testing.T) {
			file := "/1.response.sse"
			if _, fails := recordedFailures[name+file]; fails {
				file = "/2.response.sse"
			}
			joined := func(data string) string {
				var v any
				require.NoError(t, json.Unmarshal([]byte(data), &v))
				return strings.ReplaceAll(strings.Join(opaque(t, v, c.field), ""), c.field+"=", "")
			}
			stream, want := recorded(t, name+file), ""
			for line := range strings.Lines(stream) {
				if strings.HasPrefix(line, "data: {") && strings.Contains(line, c.event) {
					want += joined(strings.TrimPrefix(line, "data: "))
				}
			}
			require.NotEmpty(t, want)
			assert.Equal(t, want, joined(newFixture(t, kindOf(name)).replayed(llmtest.Step{Raw: stream})))
		})
	}
}

// Only requests without signatures can be tried: the strict servers verify their own alone.
func TestTheStrictServersAcceptWhatProvidersAccepted(t *testing.T) {
	for name, path := range map[string]string{
		"openai-compatible/parallel-no-args-replay/3": "/chat/completions",
		"openai-compatible/reasoning-call-replay/3":   "/chat/completions",
		"openai-compatible/call-without-id/2":         "/chat/completions",
		"openai-compatible/error-in-stream/3":         "/chat/completions",
		"anthropic/parallel-calls-replay/2":           "/v1/messages",
	} {
		var body map[string]any
		require.NoError(t, json.Unmarshal([]byte(recorded(t, name+".request.json")), &body))
		body["stream"] = true
		streamed, err := json.Marshal(body)
		require.NoError(t, err)
		w := httptest.NewRecorder()
		llmtest.Handler(kindOf(name), func(llmtest.Request) llmtest.Step { return llmtest.Step{} }).
			ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(streamed)))
		assert.Equal(t, http.StatusOK, w.Code, "%s: %s", name, w.Body)
	}
}
