package llmtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"countersign/internal/approval"
)

var messagesID = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

const statusOverloaded = 529

// messagesFormat is Anthropic's. A signature is bound to the model, the system prompt and the tools.
func messagesFormat() format {
	return format{path: "/v1/messages", parse: parseMessages, answer: answerMessages, problem: messagesProblem}
}

func messagesProblem(status int, message string) object {
	kinds := map[int]string{
		http.StatusBadRequest: "invalid_request_error", http.StatusUnauthorized: "authentication_error",
		http.StatusForbidden: "permission_error", http.StatusNotFound: "not_found_error",
		http.StatusTooManyRequests: "rate_limit_error", statusOverloaded: "overloaded_error",
	}
	return object{"type": "error", "error": object{"type": cmp.Or(kinds[status], "api_error"), "message": message}}
}

type messagesRequest struct {
	Model     string
	Stream    bool
	MaxTokens int `json:"max_tokens"`
	System    content
	Messages  []struct {
		Role    string
		Content []messagesBlock
	}
	Tools []struct {
		Name, Description string
		InputSchema       json.RawMessage `json:"input_schema"`
	}
	ToolChoice struct{ Type, Name string } `json:"tool_choice"`
	Thinking   struct {
		Type         string
		BudgetTokens int `json:"budget_tokens"`
	}
}

type messagesBlock struct {
	Type, Text, Signature, ID, Name string
	Thinking                        *string
	Input                           json.RawMessage
	Content                         content
	ToolUseID                       string `json:"tool_use_id"`
	IsError                         bool   `json:"is_error"`
}

func parseMessages(_ string, body []byte) (Request, error) {
	var in messagesRequest
	if err := json.Unmarshal(body, &in); err != nil {
		return Request{}, err
	}
	choices := map[string]string{"": "", "auto": "auto", "none": "none", "any": "required", "tool": in.ToolChoice.Name}
	choice, known := choices[in.ToolChoice.Type]
	if !known {
		return Request{}, fmt.Errorf("unknown choice %q", in.ToolChoice.Type)
	}
	req := Request{Model: in.Model, Instructions: string(in.System), Choice: choice, setup: approval.Hash(in.Model, string(in.System), encode(in.Tools))}
	errs := []error{mustStream(in.Stream)}
	if bytes.Count(body, []byte(`"cache_control":`)) > 4 {
		errs = append(errs, errors.New("a maximum of 4 blocks with cache_control may be provided"))
	}
	for _, t := range in.Tools {
		var root schema
		req.Tools = append(req.Tools, t.Name)
		errs = append(errs, json.Unmarshal(t.InputSchema, &root), root.checkForAnthropic(t.Name))
	}
	for _, m := range in.Messages {
		if len(m.Content) == 0 {
			errs = append(errs, errors.New("all messages must have non-empty content"))
		}
		for _, b := range m.Content {
			errs = append(errs, req.addBlock(m.Role, b))
		}
	}
	return req, errors.Join(append(errs, checkIDs(messagesID, req.Messages...), in.checkThinking(req.Messages))...)
}

func (in messagesRequest) checkThinking(messages []Message) error {
	turn := messages[turnStart(messages):]
	switch {
	case in.MaxTokens <= in.Thinking.BudgetTokens:
		return errors.New("max_tokens must be given, and be greater than the thinking budget")
	case in.Thinking.Type != "enabled":
		return nil
	case in.ToolChoice.Type == "any" || in.ToolChoice.Type == "tool":
		return errors.New("thinking may not be enabled when tool_choice forces tool use")
	case len(turn) > 0 && turn[0].Reasoning == "":
		return errors.New("expected `thinking` or `redacted_thinking` at the start of the turn")
	}
	return nil
}

func (r *Request) addBlock(role string, b messagesBlock) error {
	if b.Type == "text" && blank(b.Text) {
		return errors.New("text content blocks must contain non-whitespace text")
	}
	switch role + " " + b.Type {
	case "user text":
		r.Messages = append(r.Messages, Message{Role: "user", Text: b.Text})
	case "user tool_result":
		r.Messages = append(r.Messages, Message{Role: "tool", CallID: b.ToolUseID, Text: string(b.Content), Failed: b.IsError})
	case "assistant text":
		r.step().Text += b.Text
	case "assistant tool_use":
		step := r.step()
		step.Calls = append(step.Calls, Call{ID: b.ID, Name: b.Name, Arguments: string(b.Input)})
	case "assistant thinking":
		reasoning, ok := verify(b.Signature, r.setup)
		if !ok || b.Thinking == nil || *b.Thinking != reasoning || len(r.step().Calls) > 0 {
			return errors.New("invalid `signature` in `thinking` block")
		}
		r.step().Reasoning = reasoning
	default:
		return fmt.Errorf("unexpected %s block from the %s", b.Type, role)
	}
	return nil
}

func answerMessages(out *output, req Request, step Step) {
	index := 0
	start := func(block object) { out.event("content_block_start", object{"index": index, "content_block": block}) }
	delta := func(kind, field string) func(string) {
		return func(piece string) {
			out.event("content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}})
		}
	}
	stop := func() {
		out.event("content_block_stop", object{"index": index})
		index++
	}
	out.event("message_start", object{"message": object{
		"id": "msg_1", "type": "message", "role": "assistant", "model": req.Model, "content": []object{},
		"usage": object{"input_tokens": InputTokens - 4, "cache_read_input_tokens": 4, "output_tokens": 1},
	}})
	out.event("ping", object{})
	if step.Reasoning != "" {
		start(object{"type": "thinking", "thinking": "", "signature": ""})
		delta("thinking_delta", "thinking")(step.Reasoning)
		delta("signature_delta", "signature")(sign(step.Reasoning, req.setup))
		stop()
	}
	start(object{"type": "text", "text": ""}) // even if it stays empty, as the real one sometimes does
	out.text(step, delta("text_delta", "text"))
	stop()
	for i, call := range step.Calls {
		start(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}})
		if !arguments(step, i, delta("input_json_delta", "partial_json")) {
			return
		}
		stop()
	}
	endMessages(out, step)
}

func endMessages(out *output, step Step) {
	switch {
	case step.CutOff:
	case step.Error != "":
		out.event("error", messagesProblem(statusOverloaded, step.Error))
	default:
		reason := stopReason(step, "end_turn", "tool_use", "max_tokens", "refusal")
		out.event("message_delta", object{"delta": object{"stop_reason": reason}, "usage": object{"output_tokens": OutputTokens}})
		out.event("message_stop", object{})
	}
}
