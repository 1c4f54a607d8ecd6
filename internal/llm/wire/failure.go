package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"countersign/internal/llm"
)

// problem is the union of the providers' error objects.
type problem struct {
	Message    string          `json:"message"`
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

// readProblem reads an error that is nested, flat or a bare string. Fields of
// another shape stay empty, and the HTTP status then decides.
func readProblem(body []byte) (p problem) {
	var nested struct {
		Error json.RawMessage `json:"error"`
	}
	if json.Unmarshal(body, &nested) == nil && Present(nested.Error) {
		body = nested.Error
	}
	if json.Unmarshal(body, &p.Message) != nil {
		_ = json.Unmarshal(body, &p)
	}
	return p
}

func (p problem) String() string {
	words := []string{p.Type, p.Param}
	if Present(p.Code) {
		words = append(words, strings.Trim(string(p.Code), `"`))
	}
	for _, d := range p.Details {
		words = append(words, d.Reason)
		for _, v := range d.Violations {
			words = append(words, v.QuotaID)
		}
	}
	words = append(words, p.Message, p.Metadata.Raw)
	return strings.Join(slices.Compact(slices.DeleteFunc(words, func(w string) bool { return w == "" })), ": ")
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

// cause goes by the status where that is enough, and otherwise by the words,
// since providers have no code for most causes. Status is 0 inside a stream.
func cause(status int, words string) llm.Cause {
	words = strings.ToLower(words)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(words, p) })
	}
	switch {
	case status == http.StatusPaymentRequired, says("insufficient_quota", "billing_error", "credit balance", "api usage limits", "requestsperday", "permodelperday"):
		return llm.NoQuota
	case status == http.StatusTooManyRequests, status == 0 && says("rate_limit"):
		return llm.RateLimited
	case status == http.StatusUnauthorized, says("api_key_invalid", "invalid_api_key", "api key not valid", "authentication_error"):
		return llm.WrongKey
	case status == http.StatusRequestEntityTooLarge, says("context_length", "context length", "context window", "context size", "context limit", "prompt is too long", "input token count"):
		return llm.ContextTooLong
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return llm.Unavailable
	case says("content_filter", "content_policy", "invalid_prompt", "flagged"):
		return llm.Refused
	case status == http.StatusForbidden:
		return llm.Forbidden
	case says("tool_choice", "tool choice", "function calling mode", "function_calling_config"):
		return llm.ChoiceRefused
	case says("tool_use_failed"):
		return llm.MalformedCall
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
