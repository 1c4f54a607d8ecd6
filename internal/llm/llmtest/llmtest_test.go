package llmtest_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/config"
	"countersign/internal/llm/llmtest"
)

func post(kind config.ProviderKind, path, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	llmtest.Handler(kind, func(llmtest.Request) llmtest.Step {
		return llmtest.Step{Calls: []llmtest.Call{{Name: "pay"}}}
	}).ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return w
}

// flaw is an edit that spoils a good request, and what the server must then say.
type flaw struct{ old, new, complaint string }

func declaring(schema string) string {
	return `"tools":[{"function":{"name":"pay","parameters":` + schema + `}}],"model"`
}

func TestFlawedRequestsAreRefused(t *testing.T) {
	for kind, c := range map[config.ProviderKind]struct {
		path, good string
		flaws      []flaw
	}{
		config.OpenAICompatible: {"/chat/completions", `{"model":"m","messages":[{"role":"user","content":"Hi"},
			{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"pay","arguments":"{}"}}]},{"role":"tool","tool_call_id":"a","content":"ok"}]}`, []flaw{
			{`"Hi"`, `" "`, "must not be empty"},
			{`"role":"tool"`, `"role":"assistant","content":"Hm."},{"role":"user"`, "has no result"},
			{`"ok"}`, `"ok"},{"role":"tool","tool_call_id":"a","content":"ok"}`, "does not answer"},
			{`"a"`, `""`, "invalid or repeated"},
			{`"pay"`, `"shop.pay"`, "valid name"},
			{`"{}"`, `"{"`, "an object for arguments"},
			{`"model"`, `"tool_choice":"auto","model"`, "needs tools"},
			{`"ok"}`, `"ok"},{"role":"user","content":"More"}`, "role 'user' after role 'tool'"},
			{`"Hi"},`, `"Hi"},{"role":"user","content":"More"},`, "must alternate"},
			{`"model"`, declaring(`{"type":"object"}`), "missing properties"},
			{`"model"`, declaring(`{"type":"object","properties":{"a":{"type":["array","null"]}}}`), "missing items"},
			{`"model"`, declaring(`{"type":"object","properties":{"a":{"exclusiveMinimum":true}}}`), "2020-12"},
		}},
		config.OpenAI: {"/responses", `{"model":"m","stream":true,"input":[{"role":"user","content":"Hi"},
			{"type":"function_call","call_id":"a","name":"pay","arguments":"{}"},{"type":"function_call_output","call_id":"a","output":"ok"}]}`, []flaw{
			{`"Hi"},`, `"Hi"},{"type":"reasoning","summary":[],"encrypted_content":"eA=="},`, "could not be verified"},
			{`"name"`, `"id":"fc_1_1_r","name"`, "without its required 'reasoning' item"},
			{`"a","output"`, `"b","output"`, "does not answer"},
		}},
		config.Anthropic: {"/v1/messages", `{"model":"m","stream":true,"max_tokens":9,"tools":[{"name":"pay","input_schema":{"type":"object"}}],"messages":[
			{"role":"user","content":[{"type":"text","text":"Hi"}]},{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"pay","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"ok"}]}]}`, []flaw{
			{`{"type":"tool_use"`, `{"type":"text","text":""},{"type":"tool_use"`, "non-whitespace"},
			{`{"type":"tool_use"`, `{"type":"thinking","thinking":"","signature":"eA=="},{"type":"tool_use"`, "signature"},
			{`{"type":"tool_result"`, `{"type":"text","text":"First"},{"type":"tool_result"`, "has no result"},
			{`"model"`, `"thinking":{"type":"enabled"},"model"`, "expected `thinking`"},
			{`"type":"object"`, `"type":"object","oneOf":[]`, "oneOf"},
			{`"type":"object"`, `"type":"object","properties":{"$top":{}}`, "property keys"},
			{`"a"`, `"pay:0"`, "invalid or repeated"},
			{`"max_tokens":9,`, ``, "max_tokens"},
		}},
		config.Gemini: {"/v1beta/models/m:streamGenerateContent", `{"contents":[{"role":"user","parts":[{"text":"Hi"}]},
			{"role":"model","parts":[{"functionCall":{"name":"pay"},"thoughtSignature":"skip_thought_signature_validator"}]},
			{"role":"user","parts":[{"functionResponse":{"name":"pay","response":{"output":"ok"}}}]}]}`, []flaw{
			{`skip_thought_signature_validator`, ``, "missing a thought_signature"},
			{`skip_thought_signature_validator`, `eA==`, "corrupted"},
			{`"ok"}}}`, `"ok"}}},{"text":"More"}`, "number of function response parts"},
			{`{"output":"ok"}`, `"ok"`, "cannot unmarshal"},
			{`{"contents"`, `{"temperature":0,"contents"`, "unknown field"},
		}},
	} {
		t.Run(string(kind), func(t *testing.T) {
			require.Equal(t, http.StatusOK, post(kind, c.path, c.good).Code)
			for _, f := range c.flaws {
				w := post(kind, c.path, strings.ReplaceAll(c.good, f.old, f.new))
				assert.Equal(t, http.StatusBadRequest, w.Code, f.complaint)
				assert.Contains(t, w.Body.String(), f.complaint)
			}
		})
	}
}

func TestChatCompletionsAlsoAnswersUnstreamed(t *testing.T) {
	w := post(config.OpenAICompatible, "/v1/chat/completions", `{"model":"m","messages":[{"role":"user","content":"Hi"}]}`)
	var got struct{ Choices json.RawMessage }
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &got))
	assert.JSONEq(t, `[{"index":0,"finish_reason":"tool_calls","message":{"role":"assistant","content":"",
		"tool_calls":[{"id":"tc_1","type":"function","function":{"name":"pay","arguments":"{}"}}]}}]`, string(got.Choices))
}
