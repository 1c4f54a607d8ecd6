package openai

import (
	"slices"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// item is an input item that we write ourselves.
type item struct {
	Type      string `json:"type"`
	Role      string `json:"role,omitempty"`
	Content   string `json:"content,omitempty"`
	CallID    string `json:"call_id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Output    string `json:"output,omitempty"`
}

type tool struct {
	Type string `json:"type"`
	llm.Tool
	Strict bool `json:"strict"` // left out, it would make every optional argument required
}

func encode(req llm.Request) ([]byte, error) {
	input, err := history(req.Messages)
	if err != nil {
		return nil, err
	}
	body := wire.Body{
		"model": req.Model, "input": input, "stream": true,
		"store": false, "include": []string{"reasoning.encrypted_content"},
	}
	if !wire.Blank(req.Instructions) {
		body["instructions"] = req.Instructions
	}
	declare(body, req)
	return body.Encode(req.Options)
}

func declare(body wire.Body, req llm.Request) {
	if len(req.Tools) == 0 {
		return
	}
	tools := make([]tool, len(req.Tools))
	for i, t := range req.Tools {
		tools[i] = tool{Type: "function", Tool: t}
	}
	body["tools"] = tools
	if req.Choice.Mode == approval.ChoiceTool {
		body["tool_choice"] = item{Type: "function", Name: req.Choice.Tool}
	} else if req.Choice.Mode != "" {
		body["tool_choice"] = req.Choice.Mode
	}
}

func history(messages []llm.Message) ([]any, error) {
	var input []any
	for _, m := range wire.History(messages, wire.UniqueInRequest) {
		switch {
		case !m.Assistant:
			input = append(input, item{Type: "message", Role: "user", Content: m.Text})
		case len(m.Native) == 0:
			input = append(input, neutral(m)...)
		default:
			items, err := native(m)
			if err != nil {
				return nil, err
			}
			for _, stored := range items {
				input = append(input, stored)
			}
		}
		for _, c := range m.Calls {
			input = append(input, item{Type: "function_call_output", CallID: c.ProviderID, Output: c.Result.Text})
		}
	}
	return input, nil
}

// neutral gives no item ids: with one, OpenAI asks for the reasoning that went with it.
func neutral(m llm.Message) []any {
	var items []any
	if m.Text != "" {
		items = append(items, item{Type: "message", Role: "assistant", Content: m.Text})
	}
	for _, c := range m.Calls {
		items = append(items, item{Type: "function_call", CallID: c.ProviderID, Name: c.Name, Arguments: c.Arguments})
	}
	return items
}

func native(m llm.Message) ([]wire.Object, error) {
	items, err := wire.Stored(m)
	if err != nil {
		return nil, err
	}
	for len(items) > 0 && wire.Is("reasoning")(items[len(items)-1]) { // refused with nothing after it
		items = slices.Delete(items, len(items)-1, len(items))
	}
	return items, wire.EachCall(items, m.Calls, wire.Is("function_call"), func(stored wire.Object, c llm.Call) error {
		stored.SetText("call_id", c.ProviderID)
		stored.SetText("name", c.Name)
		stored.SetText("arguments", c.Arguments)
		return nil
	})
}
