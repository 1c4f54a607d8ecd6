package wire

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/llm"
)

func TestCausesThatOnlyTheWordsTell(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   llm.Cause
	}{
		{429, `{"error":{"code":"insufficient_quota"}}`, llm.NoQuota},
		{400, `{"error":{"message":"Your credit balance is too low."}}`, llm.NoQuota},
		{429, `{"error":{"details":[{"violations":[{"quotaId":"GenerateRequestsPerDayPerProject"}]}]}}`, llm.NoQuota},
		{429, `{"error":{"message":"Your input token count per minute is too high."}}`, llm.RateLimited},
		{400, `{"error":{"code":400,"details":[{"reason":"API_KEY_INVALID"}]}}`, llm.WrongKey},
		{400, `{"object":"error","code":400,"message":"The maximum context length is 8192 tokens."}`, llm.ContextTooLong},
		{500, `{"error":{"message":"the request exceeds the available context size"}}`, llm.ContextTooLong},
		{400, `{"error":{"message":"The input token count is above the maximum."}}`, llm.ContextTooLong},
		{400, `{"message":{"detail":"Prompt is too large for model with 32768 maximum context length"}}`, llm.ContextTooLong},
		{400, `{"error":{"code":"string_above_max_length"}}`, llm.ContextTooLong},
		{429, `{"error":{"message":"Request too large for m on tokens per min (TPM)."}}`, llm.ContextTooLong},
		{503, `{"error":{"message":"The model is overloaded."}}`, llm.Overloaded},
		{500, `{"error":"error parsing tool call: invalid character"}`, llm.MalformedCall},
		{400, `{"error":{"code":"content_filter"}}`, llm.Refused},
		{404, `{"error":{"message":"No endpoints support the provided 'tool_choice' value."}}`, llm.ChoiceRefused},
		{400, `{"error":{"param":"tool_choice","message":"Unsupported value."}}`, llm.ChoiceRefused},
		{400, `{"error":{"code":"invalid_encrypted_content"}}`, llm.ReplayRefused},
		{404, `{"error":{"message":"Item with id 'rs_1' not found."}}`, llm.ReplayRefused},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"Corrupted thought signature."}}}`, llm.ReplayRefused},
		{404, `{"error":"model 'x' not found"}`, llm.NotFound},
		{200, `{"error":{"code":429,"message":"Busy."}}`, llm.RateLimited},
		{200, `{"choices":[]}`, llm.Unreadable},
	} {
		assert.Equal(t, c.want, responseFailure(&http.Response{StatusCode: c.status}, []byte(c.body)).Cause, c.body)
	}
}

func TestAnErrorKeepsItsWordsInAnyShape(t *testing.T) {
	for body, want := range map[string]string{
		`{"message":{"detail":[{"loc":["body","seed"],"msg":"Not permitted","input":"private"}]}}`: "HTTP 422: body: seed: Not permitted",
		`{"error":{"message":{"error":"Bad seed."}}}`:                                              "HTTP 422: Bad seed.",
		`{"detail":"Bad seed."}`:              "HTTP 422: Bad seed.",
		`[{"error":{"message":"Bad seed."}}]`: "HTTP 422: Bad seed.",
	} {
		assert.Equal(t, want, responseFailure(&http.Response{StatusCode: 422}, []byte(body)).Detail)
	}
}
