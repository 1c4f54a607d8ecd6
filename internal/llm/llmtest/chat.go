package llmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"
)

var chatID = regexp.MustCompile(`^.{1,40}$`)

// chat is Chat Completions. Like DeepSeek, it wants its reasoning back.
type chat struct {
	reasoned sync.Map // reasonedCall to the step's reasoning
}

type reasonedCall struct{ model, id, name, arguments string }

func chatFormat() format {
	c := &chat{}
	return format{base: "/v1", path: "/chat/completions", parse: c.parse, answer: c.answer, problem: openAIProblem}
}

func openAIProblem(status int, message string) object {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": nil}}
}

type chatRequest struct {
	Model         string
	Stream        bool
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Messages []chatMessage
	Tools    []struct {
		Function struct {
			Name       string
			Parameters schema
		}
	}
	ToolChoice openAIChoice `json:"tool_choice"`
}

type chatMessage struct {
	Role             string
	Content          content
	ReasoningContent *string `json:"reasoning_content"`
	ToolCallID       string  `json:"tool_call_id"`
	ToolCalls        []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

// openAIChoice is a mode, or an object that names a tool.
type openAIChoice struct{ mode, chatTool, responsesTool string }

func (c *openAIChoice) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, &c.mode)
	}
	var named struct {
		Name     string
		Function struct{ Name string }
	}
	err := json.Unmarshal(data, &named)
	c.chatTool, c.responsesTool = cmp.Or(named.Function.Name, "?"), cmp.Or(named.Name, "?")
	return err
}

func (c *chat) parse(_ string, body []byte) (Request, error) {
	var in chatRequest
	if err := json.Unmarshal(body, &in); err != nil {
		return Request{}, err
	}
	req := Request{Model: in.Model, Choice: cmp.Or(in.ToolChoice.mode, in.ToolChoice.chatTool), streamed: in.Stream, usage: in.StreamOptions.IncludeUsage}
	var errs []error
	if in.Tools != nil && len(in.Tools) == 0 {
		errs = append(errs, errors.New("tools must not be an empty array"))
	}
	for _, t := range in.Tools {
		req.Tools = append(req.Tools, t.Function.Name)
		errs = append(errs, t.Function.Parameters.checkForOpenAI(t.Function.Name))
	}
	var unreasoned error // DeepSeek asks only about the turn in progress
	for _, m := range in.Messages {
		switch m.Role {
		case "system", "developer":
			req.Instructions += string(m.Content)
			continue
		case "user":
			unreasoned = nil
		}
		message := m.neutral()
		req.Messages = append(req.Messages, message)
		errs = append(errs, checkIDs(chatID, message))
		unreasoned = cmp.Or(unreasoned, c.checkReasoning(in.Model, message, m.ReasoningContent != nil))
	}
	return req, errors.Join(append(errs, unreasoned, checkAlternation(req.Messages), checkCount(req.Tools, 128))...)
}

func (m chatMessage) neutral() Message {
	message := Message{Role: m.Role, Text: string(m.Content), CallID: m.ToolCallID}
	if m.ReasoningContent != nil {
		message.Reasoning = *m.ReasoningContent
	}
	for _, c := range m.ToolCalls {
		message.Calls = append(message.Calls, Call{ID: c.ID, Name: c.Function.Name, Arguments: c.Function.Arguments})
	}
	return message
}

func (c *chat) checkReasoning(model string, m Message, sent bool) error {
	for _, call := range m.Calls {
		want, ok := c.reasoned.Load(reasonedCall{model, call.ID, call.Name, call.Arguments})
		if ok && (!sent || m.Reasoning != "" && m.Reasoning != want) {
			return errors.New("reasoning_content is missing or changed")
		}
	}
	return nil
}

func (c *chat) answer(out *output, req Request, step Step) {
	if step.Reasoning != "" && len(step.Calls) > 0 {
		first := step.Calls[0]
		c.reasoned.Store(reasonedCall{req.Model, first.ID, first.Name, first.Arguments}, step.Reasoning)
	}
	finish := stopReason(step, "stop", "tool_calls", "length", "content_filter")
	if req.streamed {
		streamChat(out, req, step, finish)
		return
	}
	message := object{"role": "assistant", "content": step.Text}
	if step.Reasoning != "" {
		message["reasoning_content"] = step.Reasoning
	}
	var calls []object
	for _, call := range step.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
		message["tool_calls"] = calls
	}
	out.wait(step)
	out.whole(http.StatusOK, withUsage(completion(req, "chat.completion", object{"index": 0, "message": message, "finish_reason": finish})))
}

func streamChat(out *output, req Request, step Step, finish string) {
	const kind = "chat.completion.chunk"
	send := func(delta object) {
		out.data(completion(req, kind, object{"index": 0, "delta": delta, "finish_reason": nil}))
	}
	send(object{"role": "assistant", "content": ""})
	if step.Reasoning != "" {
		send(object{"reasoning_content": step.Reasoning})
	}
	out.text(step, func(piece string) { send(object{"content": piece}) })
	for i, call := range step.Calls {
		send(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}}})
		arguments(step, i, func(piece string) {
			send(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		})
	}
	if step.CutOff {
		return
	}
	if step.Error != "" {
		out.data(openAIProblem(http.StatusInternalServerError, step.Error))
		return
	}
	out.data(completion(req, kind, object{"index": 0, "delta": object{}, "finish_reason": finish}))
	if req.usage {
		out.data(withUsage(completion(req, kind)))
	}
	fmt.Fprint(out.w, "data: [DONE]\n\n")
}

func completion(req Request, kind string, choices ...object) object {
	id := fmt.Sprint("chatcmpl-", len(req.Messages)) // some clients replace a message that has the same id
	return object{"id": id, "object": kind, "created": 1, "model": req.Model, "choices": append([]object{}, choices...)}
}

func withUsage(completion object) object {
	completion["usage"] = object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	return completion
}
