package anthropic

import (
	"encoding/json"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// answerTokens is the default for max_tokens, which the API requires.
const answerTokens = 8192

type message struct {
	Role    string `json:"role"`
	Content []any  `json:"content"` // a block, or a wire.Object from a stored step
}

// block is a content block that we write ourselves.
type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   []block         `json:"content,omitempty"`
	IsError   bool            `json:"is_error,omitempty"`
	Cache     json.RawMessage `json:"cache_control,omitempty"`
}

func text(s string) block { return block{Type: "text", Text: s} }

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
}

func encode(req llm.Request) ([]byte, error) {
	steps := wire.History(req.Messages, wire.UniqueInRequest)
	messages, err := history(steps)
	if err != nil {
		return nil, err
	}
	body := wire.Body{"model": req.Model, "messages": messages, "stream": true, "max_tokens": answerTokens + thinkingBudget(req)}
	body["cache_control"] = json.RawMessage(`{"type":"ephemeral"}`)
	declare(body, req)
	if err := body.Apply(req.Options); err != nil {
		return nil, err
	}
	// The cache is asked for on blocks: gateways in front of Claude refuse it at the top.
	cache, _ := body["cache_control"].(json.RawMessage)
	delete(body, "cache_control")
	cacheToEnd(messages, cache)
	if !wire.Blank(req.Instructions) {
		body["system"] = []block{{Type: "text", Text: req.Instructions, Cache: cache}} // with the tools, shared by all conversations
	}
	if continuesNeutralTurn(steps) {
		delete(body, "thinking")
	}
	return approval.Marshal(body)
}

// cacheToEnd marks the last block, so that the next request reads all of this one from the cache.
func cacheToEnd(messages []message, cache json.RawMessage) {
	if len(messages) == 0 {
		return
	}
	blocks := messages[len(messages)-1].Content
	for i, b := range slices.Backward(blocks) {
		if last, ours := b.(block); ours {
			last.Cache = cache
			blocks[i] = last
			return
		}
	}
}

// thinkingBudget counts towards max_tokens, which must be above it.
func thinkingBudget(req llm.Request) int {
	var thinking struct {
		BudgetTokens int `json:"budget_tokens"`
	}
	if json.Unmarshal(req.Options["thinking"], &thinking) != nil {
		return 0
	}
	return thinking.BudgetTokens
}

// continuesNeutralTurn reports whether the turn in progress began with a step
// that has lost its thinking. With thinking on, the API refuses that.
func continuesNeutralTurn(steps []llm.Message) bool {
	neutral := false
	for _, m := range slices.Backward(steps) {
		if !m.Assistant {
			break
		}
		neutral = len(m.Native) == 0
	}
	return neutral
}

func declare(body wire.Body, req llm.Request) {
	if len(req.Tools) == 0 {
		return
	}
	tools := make([]tool, len(req.Tools))
	for i, t := range req.Tools {
		tools[i] = tool{t.Name, t.Description, t.Parameters}
	}
	body["tools"] = tools
	if req.Choice.Mode == approval.ChoiceRequired {
		body["tool_choice"] = block{Type: "any"}
	} else if req.Choice.Mode != "" {
		body["tool_choice"] = block{Type: string(req.Choice.Mode), Name: req.Choice.Tool}
	}
}

func history(steps []llm.Message) ([]message, error) {
	var messages []message
	add := func(role string, blocks ...any) {
		if n := len(messages); n == 0 || messages[n-1].Role != role {
			messages = append(messages, message{Role: role})
		}
		last := &messages[len(messages)-1]
		last.Content = append(last.Content, blocks...)
	}
	for _, m := range steps {
		if !m.Assistant {
			add("user", text(m.Text))
			continue
		}
		blocks, err := replay(m)
		if err != nil {
			return nil, err
		}
		add("assistant", blocks...)
		for _, c := range m.Calls {
			add("user", block{Type: "tool_result", ToolUseID: c.ProviderID, Content: []block{text(c.Result.Text)}, IsError: c.Result.Failed})
		}
	}
	return messages, nil
}

func replay(m llm.Message) ([]any, error) {
	if len(m.Native) == 0 {
		return neutral(m), nil
	}
	stored, err := wire.Stored(m)
	if err != nil {
		return nil, err
	}
	var blocks []any
	for _, b := range stored {
		if b.Text("type") != "text" || !wire.Blank(b.Text("text")) { // the model writes blank text, and the API refuses it
			blocks = append(blocks, b)
		}
	}
	return blocks, wire.EachCall(stored, m.Calls, wire.Is("tool_use"), func(b wire.Object, c llm.Call) error {
		b.SetText("id", c.ProviderID)
		b.SetText("name", c.Name)
		b["input"] = json.RawMessage(c.Arguments)
		return nil
	})
}

func neutral(m llm.Message) []any {
	var blocks []any
	if m.Text != "" {
		blocks = append(blocks, text(m.Text))
	}
	for _, c := range m.Calls {
		blocks = append(blocks, block{Type: "tool_use", ID: c.ProviderID, Name: c.Name, Input: json.RawMessage(c.Arguments)})
	}
	return blocks
}
