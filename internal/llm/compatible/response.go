package compatible

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

type chunk struct {
	Error   json.RawMessage `json:"error"`
	Choices []struct {
		Delta        delta           `json:"delta"`
		FinishReason string          `json:"finish_reason"`
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage *struct {
		PromptTokens     int64 `json:"prompt_tokens"`
		CompletionTokens int64 `json:"completion_tokens"`
	} `json:"usage"`
}

type delta struct {
	Content   string     `json:"content"`
	Refusal   string     `json:"refusal"`
	ToolCalls []fragment `json:"tool_calls"`
	reasoning
}

// response gathers a stream's chunks.
type response struct {
	onText   func(string)
	text     strings.Builder
	thoughts thoughts
	calls    calls
	usage    approval.Usage
	refused  bool
	finish   string
	done     bool
}

func (r *response) add(event ssestream.Event) error {
	data := bytes.TrimSpace(event.Data)
	if r.done = string(data) == "[DONE]"; r.done || len(data) == 0 {
		return nil
	}
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return err
	}
	if wire.Present(c.Error) || event.Type == "error" {
		return wire.StreamFailure(data)
	}
	if c.Usage != nil {
		r.usage = approval.Usage{InputTokens: c.Usage.PromptTokens, OutputTokens: c.Usage.CompletionTokens}
	}
	for _, choice := range c.Choices {
		if wire.Present(choice.Error) {
			return wire.StreamFailure(choice.Error)
		}
		r.finish = cmp.Or(choice.FinishReason, r.finish)
		r.addDelta(choice.Delta)
	}
	return nil
}

func (r *response) addDelta(d delta) {
	if d.Content != "" {
		r.text.WriteString(d.Content)
		r.onText(d.Content)
	}
	r.refused = r.refused || d.Refusal != ""
	r.thoughts.add(d.reasoning)
	for _, f := range d.ToolCalls {
		r.calls.add(f)
	}
}

func (r *response) reply() (llm.Reply, error) {
	step := message{Role: "assistant", Content: new(r.text.String()), ToolCalls: r.calls.whole(), reasoning: r.thoughts.whole()}
	if cause := r.failure(step.ToolCalls); cause != "" {
		return llm.Reply{}, llm.Fail(cause, "finish reason: "+cmp.Or(r.finish, "none"))
	}
	native, err := wire.Marshal(step)
	reply := llm.Reply{Text: *step.Content, Native: native, Usage: r.usage}
	for _, c := range step.ToolCalls {
		reply.Calls = append(reply.Calls, approval.ModelCall{ProviderID: c.ID, Name: c.Function.Name, Arguments: wire.Arguments(c.Function.Arguments)})
	}
	return reply, err
}

func (r *response) failure(calls []toolCall) llm.Cause {
	switch r.finish {
	case "length", "model_length", "max_tokens":
		return llm.Truncated
	case "content_filter":
		return llm.Refused
	case "error", "abort", "insufficient_system_resource":
		return llm.Unavailable
	case "":
		// Some servers give no reason, but a proxy also writes [DONE] when its upstream dies.
		if !r.done || slices.ContainsFunc(calls, func(c toolCall) bool { return !wire.IsObject(c.Function.Arguments) }) {
			return llm.CutOff
		}
	}
	if r.refused {
		return llm.Refused
	}
	return ""
}

// thoughts gathers the reasoning fields.
type thoughts struct {
	content, plain strings.Builder
	hasContent     bool // DeepSeek wants even an empty one back
	details        []*detail
	extra          json.RawMessage
}

// detail is one of OpenRouter's blocks. Text and summaries come in pieces.
type detail struct {
	fields wire.Object
	prose  strings.Builder
}

func (t *thoughts) add(r reasoning) {
	if r.ReasoningContent != nil {
		t.hasContent = true
		t.content.WriteString(*r.ReasoningContent)
	}
	t.plain.WriteString(r.Reasoning)
	if wire.Present(r.ExtraContent) {
		t.extra = r.ExtraContent
	}
	for _, piece := range r.ReasoningDetails {
		if n := len(t.details); n == 0 || !t.details[n-1].continuedBy(piece) {
			t.details = append(t.details, &detail{fields: wire.Object{}})
		}
		t.details[len(t.details)-1].add(piece)
	}
}

func (t *thoughts) whole() reasoning {
	r := reasoning{Reasoning: t.plain.String(), ExtraContent: t.extra}
	if t.hasContent {
		r.ReasoningContent = new(t.content.String())
	}
	for _, d := range t.details {
		if d.prose.Len() > 0 {
			d.fields.SetText(proseField(d.fields), d.prose.String())
		}
		r.ReasoningDetails = append(r.ReasoningDetails, d.fields)
	}
	return r
}

func (d *detail) continuedBy(piece wire.Object) bool {
	field := proseField(piece)
	return field != "" && field == proseField(d.fields) && bytes.Equal(piece["index"], d.fields["index"]) && d.fields.Text("signature") == ""
}

func (d *detail) add(piece wire.Object) {
	d.prose.WriteString(piece.Text(proseField(piece)))
	for name, value := range piece {
		if wire.Present(value) || d.fields[name] == nil {
			d.fields[name] = value
		}
	}
}

func proseField(block wire.Object) string {
	switch block.Text("type") {
	case "reasoning.text":
		return "text"
	case "reasoning.summary":
		return "summary"
	}
	return ""
}
