package llmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var responsesID = regexp.MustCompile(`^.{1,64}$`)

// reasoned ends the id of an item that came with a reasoning item.
const reasoned = "_r"

func responsesFormat() format {
	return format{base: "/v1", path: "/responses", parse: parseResponses, answer: answerResponses, problem: openAIProblem}
}

type responsesRequest struct {
	Model        string
	Instructions string
	Stream       bool
	Input        []responsesItem
	Tools        []struct {
		Name       string
		Parameters schema
	}
	ToolChoice openAIChoice `json:"tool_choice"`
}

type responsesItem struct {
	Type, ID, Role   string
	Content, Output  content
	Name, Arguments  string
	CallID           string `json:"call_id"`
	EncryptedContent string `json:"encrypted_content"`
	Summary          json.RawMessage
}

func parseResponses(_ string, body []byte) (Request, error) {
	var in responsesRequest
	if err := json.Unmarshal(body, &in); err != nil {
		return Request{}, err
	}
	req := Request{
		Model: in.Model, Instructions: in.Instructions, setup: in.Model,
		Choice: cmp.Or(in.ToolChoice.mode, in.ToolChoice.responsesTool),
	}
	errs := []error{mustStream(in.Stream)}
	for _, t := range in.Tools {
		req.Tools = append(req.Tools, t.Name)
		errs = append(errs, t.Parameters.checkForOpenAI(t.Name))
	}
	for i, item := range in.Input {
		errs = append(errs, req.addItem(item, in.Input[i+1:]))
	}
	return req, errors.Join(append(errs, checkIDs(responsesID, req.Messages...))...)
}

func (r *Request) addItem(item responsesItem, following []responsesItem) error {
	switch {
	case item.Type == "function_call_output":
		r.Messages = append(r.Messages, Message{Role: "tool", CallID: item.CallID, Text: string(item.Output)})
		return nil
	case item.Role == "user":
		r.Messages = append(r.Messages, Message{Role: "user", Text: string(item.Content)})
		return nil
	case item.Type == "reasoning":
		return r.addReasoning(item, following)
	}
	step := r.step()
	step.Text += string(item.Content)
	if item.Type == "function_call" {
		step.Calls = append(step.Calls, Call{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
	}
	if strings.HasSuffix(item.ID, reasoned) && step.Reasoning == "" {
		return fmt.Errorf("item '%s' was provided without its required 'reasoning' item", item.ID)
	}
	return nil
}

func (r *Request) addReasoning(item responsesItem, following []responsesItem) error {
	reasoning, ok := verify(item.EncryptedContent, r.setup)
	if !ok || item.Summary == nil {
		return fmt.Errorf("the encrypted content for item %s could not be verified", item.ID)
	}
	if len(following) == 0 || !strings.HasSuffix(following[0].ID, reasoned) {
		return fmt.Errorf("item '%s' of type 'reasoning' was provided without its required following item", item.ID)
	}
	r.step().Reasoning = reasoning
	return nil
}

func answerResponses(out *output, req Request, step Step) {
	s := responsesStream{out: out, serial: len(req.Messages)}
	out.event("response.created", object{"response": object{"id": "resp_1", "status": "in_progress", "output": []object{}}})
	if step.Reasoning != "" {
		item := s.begin("rs", object{"type": "reasoning", "summary": []object{}, "encrypted_content": "incomplete"})
		item["encrypted_content"] = sign(step.Reasoning, req.setup)
		s.end(item)
		s.suffix = reasoned
	}
	s.text(step)
	if !s.calls(step) || step.CutOff {
		return
	}
	response := object{"id": "resp_1", "status": "completed", "output": s.items, "usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens}}
	switch {
	case step.Error != "":
		response["status"], response["error"] = "failed", object{"code": "server_error", "message": step.Error}
	case step.Truncated:
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	out.event(fmt.Sprint("response.", response["status"]), object{"response": response})
}

type responsesStream struct {
	out    *output
	serial int
	suffix string
	items  []object
}

func (s *responsesStream) begin(prefix string, item object) object {
	item["id"] = fmt.Sprintf("%s_%d_%d%s", prefix, s.serial, len(s.items), s.suffix)
	s.out.event("response.output_item.added", object{"output_index": len(s.items), "item": item})
	return item
}

func (s *responsesStream) end(item object) {
	s.out.event("response.output_item.done", object{"output_index": len(s.items), "item": item})
	s.items = append(s.items, item)
}

func (s *responsesStream) delta(kind string, item object) func(string) {
	return func(piece string) {
		s.out.event(kind, object{"output_index": len(s.items), "item_id": item["id"], "delta": piece})
	}
}

func (s *responsesStream) text(step Step) {
	if step.Text == "" && !step.Refusal {
		s.out.text(step, nil)
		return
	}
	item := s.begin("msg", object{"type": "message", "role": "assistant", "status": "in_progress", "content": []object{}})
	s.out.text(step, s.delta("response.output_text.delta", item))
	item["status"], item["content"] = "completed", []object{{"type": "output_text", "text": step.Text, "annotations": []object{}}}
	if step.Refusal {
		item["content"] = []object{{"type": "refusal", "refusal": "I can't help with that."}}
	}
	s.end(item)
}

func (s *responsesStream) calls(step Step) (whole bool) {
	for i, call := range step.Calls {
		item := s.begin("fc", object{"type": "function_call", "status": "in_progress", "call_id": call.ID, "name": call.Name, "arguments": ""})
		if !arguments(step, i, s.delta("response.function_call_arguments.delta", item)) {
			return false
		}
		item["status"], item["arguments"] = "completed", call.Arguments
		s.end(item)
	}
	return true
}
