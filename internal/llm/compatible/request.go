package compatible

import (
	"encoding/json"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// message is also the native form of a step.
type message struct {
	Role       string     `json:"role"`
	Content    content    `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	reasoning
}

// reasoning is what servers want back with a step, each under its own name.
type reasoning struct {
	ReasoningContent *string         `json:"reasoning_content,omitempty"` // DeepSeek, llama.cpp
	Reasoning        string          `json:"reasoning,omitempty"`         // Ollama, vLLM
	ReasoningDetails []wire.Object   `json:"reasoning_details,omitempty"` // OpenRouter
	ExtraContent     json.RawMessage `json:"extra_content,omitempty"`     // Gemini
}

type toolCall struct {
	ID           string          `json:"id"`
	Type         string          `json:"type"`
	Function     function        `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments,omitempty"`
}

type tool[F any] struct {
	Type     string `json:"type"`
	Function F      `json:"function"`
}

func encode(req llm.Request, d demands) ([]byte, error) {
	messages, err := history(req, d)
	if err != nil {
		return nil, err
	}
	body := wire.Body{
		"model": req.Model, "messages": messages, "stream": true,
		"stream_options": json.RawMessage(`{"include_usage":true}`),
	}
	declare(body, req)
	return body.Encode(req.Options)
}

func declare(body wire.Body, req llm.Request) {
	if len(req.Tools) == 0 {
		return
	}
	tools := make([]tool[llm.Tool], len(req.Tools))
	for i, t := range req.Tools {
		tools[i] = tool[llm.Tool]{"function", t}
	}
	body["tools"] = tools
	if req.Choice.Mode == approval.ChoiceTool {
		body["tool_choice"] = tool[function]{"function", function{Name: req.Choice.Tool}}
	} else if req.Choice.Mode != "" {
		body["tool_choice"] = req.Choice.Mode
	}
}

func history(req llm.Request, d demands) ([]message, error) {
	ids := wire.UniqueInStep
	if d.shortIDs {
		ids = wire.MadeUp
	}
	var messages []message
	if !wire.Blank(req.Instructions) {
		messages = append(messages, message{Role: "system", Content: content{text: req.Instructions}})
	}
	for _, m := range wire.History(req.Messages, ids) {
		if !m.Assistant {
			messages = append(messages, message{Role: "user", Content: content{text: m.Text}})
			continue
		}
		step, err := replay(m)
		if err != nil {
			return nil, err
		}
		if d.reasoning && step.ReasoningContent == nil {
			step.ReasoningContent = new("")
		}
		messages = append(messages, step)
		for _, c := range m.Calls {
			messages = append(messages, message{Role: "tool", ToolCallID: c.ProviderID, Content: content{text: c.Result.Text}})
		}
	}
	return messages, nil
}

// replay takes the opaque fields from the native form, and the rest as repaired.
func replay(m llm.Message) (message, error) {
	var native message
	if len(m.Native) > 0 {
		if err := json.Unmarshal(m.Native, &native); err != nil {
			return message{}, llm.Fail(llm.ReplayRefused, fmt.Sprint("stored step: ", err))
		}
	}
	step := message{Role: "assistant", Content: content{text: m.Text}, reasoning: native.reasoning}
	if !wire.Blank(native.Content.text) || native.Content.thinking != "" {
		step.Content = native.Content // with its thinking, which those who put it there want back
	}
	for i, c := range m.Calls {
		call := toolCall{ID: c.ProviderID, Type: "function", Function: function{c.Name, c.Arguments}}
		if i < len(native.ToolCalls) {
			call.ExtraContent = native.ToolCalls[i].ExtraContent
		}
		step.ToolCalls = append(step.ToolCalls, call)
	}
	return step, nil
}
