package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/llm"
)

// problem is the union of the providers' error objects.
type problem struct {
	Message    words           `json:"message"`
	Detail     words           `json:"detail"` // servers built on FastAPI
	Type       string          `json:"type"`
	Param      string          `json:"param"`
	Code       json.RawMessage `json:"code"` // a word, or an HTTP status
	StatusCode int             `json:"status_code"`
	Metadata   struct {
		Raw string `json:"raw"` // OpenRouter: what the provider behind it said
	} `json:"metadata"`
	Details []struct { // Gemini
		Reason     string `json:"reason"`
		RetryDelay string `json:"retryDelay"`
		Violations []struct {
			QuotaID string `json:"quotaId"`
		} `json:"violations"`
	} `json:"details"`
}

// words is a message, or the strings of one that came as an object or a list.
type words string

func (w *words) UnmarshalJSON(data []byte) error {
	var value any
	err := json.Unmarshal(data, &value)
	*w = words(strings.Join(stringsIn(value), ": "))
	return err
}

func stringsIn(value any) (found []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			found = append(found, stringsIn(item)...)
		}
	case map[string]any:
		delete(value, "input") // quotes the request, which stays out of the log
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, stringsIn(value[key])...)
		}
	}
	return found
}

// readProblem reads an error that is nested, flat, in a list or a bare string.
// Fields of another shape stay empty, and the HTTP status then decides.
func readProblem(body []byte) (p problem) {
	var listed []json.RawMessage
	if json.Unmarshal(body, &listed) == nil && len(listed) > 0 {
		body = listed[0]
	}
	var nested struct {
		Error json.RawMessage `json:"error"`
	}
	if json.Unmarshal(body, &nested) == nil && approval.Present(nested.Error) {
		body = nested.Error
	}
	if json.Unmarshal(body, (*string)(&p.Message)) != nil {
		_ = json.Unmarshal(body, &p)
	}
	return p
}

func (p problem) String() string {
	parts := []string{p.Type, p.Param}
	if approval.Present(p.Code) {
		parts = append(parts, strings.Trim(string(p.Code), `"`))
	}
	for _, d := range p.Details {
		parts = append(parts, d.Reason)
		for _, v := range d.Violations {
			parts = append(parts, v.QuotaID)
		}
	}
	parts = append(parts, string(p.Message), string(p.Detail), p.Metadata.Raw)
	return strings.Join(slices.Compact(slices.DeleteFunc(parts, func(w string) bool { return w == "" })), ": ")
}

func (p problem) retryDelay() time.Duration {
	for _, d := range p.Details {
		if delay, err := time.ParseDuration(d.RetryDelay); err == nil {
			return delay
		}
	}
	return 0
}

// StreamFailure reads an error event that came after a 200.
func StreamFailure(event []byte) *llm.Error {
	p := readProblem(event)
	status, _ := strconv.Atoi(string(p.Code))
	if status = cmp.Or(p.StatusCode, status); status < http.StatusBadRequest {
		status = 0
	}
	failure := llm.Fail(cause(status, p.String()), p.String())
	failure.RetryAfter = p.retryDelay()
	return failure
}

// strayFailure reads an error that Gemini writes into a stream as bare JSON,
// and llama.cpp after "error:". It returns nil for any other text.
func strayFailure(text []byte) error {
	text = bytes.TrimPrefix(text, []byte("error:"))
	if readProblem(text).Message == "" {
		return nil
	}
	return StreamFailure(text)
}

func responseFailure(res *http.Response, body []byte) *llm.Error {
	p := readProblem(body)
	if res.StatusCode == http.StatusOK && p.Message != "" {
		return StreamFailure(body)
	}
	detail := fmt.Sprintf("HTTP %d: %s", res.StatusCode, cmp.Or(p.String(), res.Header.Get("Content-Type")))
	failure := llm.Fail(cause(res.StatusCode, p.String()), detail)
	failure.RetryAfter = cmp.Or(retryAfter(res.Header), p.retryDelay())
	return failure
}

func retryAfter(h http.Header) time.Duration {
	if d, err := time.ParseDuration(h.Get("Retry-After-Ms") + "ms"); err == nil {
		return d
	}
	if d, err := time.ParseDuration(h.Get("Retry-After") + "s"); err == nil {
		return d
	}
	if t, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return time.Until(t)
	}
	return 0
}

const statusOverloaded = 529

var tooLong = []string{
	"context_length", "context length", "context window", "context size", "context_size", "context limit",
	"prompt is too long", "input is too long", "input token count", "maximum prompt length", "maximum model length",
	"model token limit", "string_above_max_length", "payload size exceeds", "reduce the length",
}

// cause goes by the status where that is enough, and otherwise by the words,
// since providers have no code for most causes. Status is 0 inside a stream.
func cause(status int, said string) llm.Cause {
	said = strings.ToLower(said)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(said, p) })
	}
	switch {
	case status == http.StatusPaymentRequired, says("insufficient_quota", "billing_error", "credit balance", "api usage limits", "requestsperday", "permodelperday"):
		return llm.NoQuota
	case says("request too large"): // a 429 for more tokens than a whole minute allows, which no wait cures
		return llm.ContextTooLong
	case status == http.StatusTooManyRequests, status == 0 && says("rate_limit"):
		return llm.RateLimited
	case status == http.StatusUnauthorized, says("api_key_invalid", "invalid_api_key", "api key not valid", "authentication_error"):
		return llm.WrongKey
	case status == http.StatusRequestEntityTooLarge, says(tooLong...):
		return llm.ContextTooLong
	case says("tool_use_failed", "malformed_function_call", "parsing tool call", "parse tool call"):
		return llm.MalformedCall
	case status == statusOverloaded, says("overloaded"):
		return llm.Overloaded
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return llm.Unavailable
	case says("content_filter", "content_policy", "invalid_prompt", "flagged"):
		return llm.Refused
	case status == http.StatusForbidden:
		return llm.Forbidden
	case says("tool_choice", "tool choice", "function calling mode", "function_calling_config"):
		return llm.ChoiceRefused
	case says("signature", "encrypted", "redacted_thinking", "`thinking` block", "thinking block", "reasoning_content", "reasoning_details", "'reasoning'", "'rs_"):
		return llm.ReplayRefused
	case status == http.StatusNotFound:
		return llm.NotFound
	case status >= http.StatusBadRequest, says("invalid_request"):
		return llm.BadRequest
	case status == 0:
		return llm.Unavailable
	default:
		return llm.Unreadable
	}
}
