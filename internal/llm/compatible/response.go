package compatible

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
	"countersign/internal/sse"
)

type chunk struct {
	Error   json.RawMessage `json:"error"`
	Choices []struct {
		Delta        delta           `json:"delta"`
		FinishReason string          `json:"finish_reason"`
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage *usage `json:"usage"`
}

type usage struct {
	Prompt            int64             `json:"prompt_tokens"`
	Completion        int64             `json:"completion_tokens"`
	Total             int64             `json:"total_tokens"`
	CacheHits         int64             `json:"prompt_cache_hit_tokens"` // DeepSeek
	PromptDetails     wire.TokenDetails `json:"prompt_tokens_details"`
	CompletionDetails wire.TokenDetails `json:"completion_tokens_details"`
}

func (u usage) tokens() llm.Tokens {
	return wire.Usage{
		Input: u.Prompt, Output: u.Completion, Total: u.Total, OutputDetails: u.CompletionDetails,
		InputDetails: wire.TokenDetails{Cached: cmp.Or(u.PromptDetails.Cached, u.CacheHits), CacheWrite: u.PromptDetails.CacheWrite},
	}.Tokens()
}

type delta struct {
	Content   content    `json:"content"`
	Refusal   string     `json:"refusal"`
	ToolCalls []fragment `json:"tool_calls"`
	reasoning
}

// response gathers a stream's chunks.
type response struct {
	onText   func(string)
	text     strings.Builder
	thinking strings.Builder // that came as parts of the content
	thoughts thoughts
	calls    calls
	tokens   llm.Tokens
	refused  bool
	finish   string
	done     bool
}

func read(events wire.Events, onText func(string)) (llm.Reply, error) {
	r := response{onText: onText}
	for event, err := range events {
		if err != nil {
			return llm.Reply{}, err
		}
		if r.done = string(event.Data) == "[DONE]"; r.done {
			break
		}
		if err := r.add(event); err != nil {
			return llm.Reply{}, err
		}
	}
	return r.reply()
}

func (r *response) add(event sse.Event) error {
	var c chunk
	if err := json.Unmarshal(event.Data, &c); err != nil {
		return err
	}
	if approval.Present(c.Error) || event.Type == "error" {
		return wire.StreamFailure(event.Data)
	}
	if c.Usage != nil {
		r.tokens = c.Usage.tokens()
	}
	for _, choice := range c.Choices {
		if approval.Present(choice.Error) {
			return wire.StreamFailure(choice.Error)
		}
		r.finish = cmp.Or(choice.FinishReason, r.finish)
		r.addDelta(choice.Delta)
	}
	return nil
}

func (r *response) addDelta(d delta) {
	r.text.WriteString(d.Content.text)
	r.thinking.WriteString(d.Content.thinking)
	r.onText(d.Content.text)
	r.refused = r.refused || d.Refusal != ""
	r.thoughts.add(d.reasoning)
	for _, f := range d.ToolCalls {
		r.calls.add(f)
	}
}

func (r *response) reply() (llm.Reply, error) {
	step := message{Role: "assistant", Content: content{r.text.String(), r.thinking.String()}, ToolCalls: r.calls.whole(), reasoning: r.thoughts.whole()}
	if cause := r.failure(step.ToolCalls); cause != "" {
		return llm.Reply{}, llm.Fail(cause, "finish reason: "+cmp.Or(r.finish, "none")).Using(r.tokens)
	}
	native, err := approval.Marshal(step)
	reply := llm.Reply{Text: step.Content.text, Native: native, Tokens: r.tokens}
	for _, c := range step.ToolCalls {
		reply.Calls = append(reply.Calls, approval.ModelCall{ProviderID: c.ID, Name: c.Function.Name, Arguments: wire.Arguments(c.Function.Arguments)})
	}
	return reply, err
}

func (r *response) failure(calls []toolCall) llm.Cause {
	switch strings.ToLower(r.finish) {
	case "length", "model_length", "max_tokens":
		return llm.Truncated
	case "content_filter":
		return llm.Refused
	case "malformed_function_call", "function_call_filter: malformed_function_call": // Gemini's compatible endpoint
		return llm.MalformedCall
	case "error", "abort", "insufficient_system_resource":
		return llm.Unavailable
	case "":
		// Some servers give no reason, but a proxy also writes [DONE] when its upstream dies.
		if !r.done || slices.ContainsFunc(calls, func(c toolCall) bool { return !approval.Arguments(c.Function.Arguments).IsObject() }) {
			return llm.CutOff
		}
	}
	if r.refused {
		return llm.Refused
	}
	return ""
}
