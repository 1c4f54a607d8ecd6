package wire

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestARootOfChoicesLendsItsProperties(t *testing.T) {
	tool, err := PlainRoot(llm.Tool{Description: "Find.", Parameters: json.RawMessage(`{"properties":{"own":{"type":"string"}},"required":["own"],"anyOf":[
		true, {"properties":{"own":{},"by":{"const":"id"},"id":{"type":"integer"}}}, {"properties":{"by":{"const":"email"}}}]}`)})
	require.NoError(t, err)
	assert.JSONEq(t, `{"type":"object","required":["own"],"properties":{
		"own":{"type":"string"},"id":{"type":"integer"},"by":{"anyOf":[{"const":"id"},{"const":"email"}]}}}`, string(tool.Parameters))
	assert.Contains(t, tool.Description, `{"anyOf":[`)
}
