package openai

import (
	"encoding/json"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

// result is the response as its last event describes it.
type result struct {
	Error             json.RawMessage `json:"error"`
	Usage             wire.Usage      `json:"usage"`
	IncompleteDetails struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
}

// read decodes only the events and items that it uses. Others have fields of
// the same names in other shapes.
func read(events wire.Events, onText func(string)) (llm.Reply, error) {
	items := []json.RawMessage{}
	for sent, err := range events {
		if err != nil {
			return llm.Reply{}, err
		}
		if string(sent.Data) == "[DONE]" {
			break
		}
		var event wire.Object
		if err := json.Unmarshal(sent.Data, &event); err != nil {
			return llm.Reply{}, err
		}
		switch kind := event.Text("type"); {
		case kind == "response.output_text.delta":
			onText(event.Text("delta"))
		case kind == "response.output_item.done": // the only form whose encrypted content is sure to replay
			items = append(items, event["item"])
		case kind == "response.completed", kind == "response.incomplete", kind == "response.failed":
			return finish(kind, event["response"], items)
		case kind == "error", kind == "response.error", kind == "" && approval.Present(event["error"]):
			return llm.Reply{}, wire.StreamFailure(sent.Data)
		}
	}
	return llm.Reply{}, llm.Fail(llm.CutOff, "no response.completed")
}

func finish(kind string, response json.RawMessage, items []json.RawMessage) (llm.Reply, error) {
	var r result
	if approval.Present(response) {
		if err := json.Unmarshal(response, &r); err != nil {
			return llm.Reply{}, err
		}
	}
	tokens := r.Usage.Tokens()
	switch reason := r.IncompleteDetails.Reason; {
	case kind == "response.failed":
		return llm.Reply{}, wire.StreamFailure(r.Error).Using(tokens)
	case reason == "content_filter":
		return llm.Reply{}, llm.Fail(llm.Refused, reason).Using(tokens)
	case kind == "response.incomplete":
		return llm.Reply{}, llm.Fail(llm.Truncated, reason).Using(tokens)
	}
	return assemble(items, tokens)
}

func assemble(items []json.RawMessage, tokens llm.Tokens) (reply llm.Reply, err error) {
	var text strings.Builder
	for _, item := range items {
		var o output
		switch err := json.Unmarshal(item, &o); {
		case o.Type != "message" && o.Type != "function_call":
			continue
		case err != nil:
			return llm.Reply{}, err
		case o.Status == "incomplete":
			return llm.Reply{}, llm.Fail(llm.Truncated, "incomplete "+o.Type).Using(tokens)
		case o.Type == "function_call":
			reply.Calls = append(reply.Calls, approval.ModelCall{ProviderID: o.CallID, Name: o.Name, Arguments: wire.Arguments(string(o.Arguments))})
		}
		for _, part := range o.Content {
			switch part.Text("type") {
			case "refusal":
				return llm.Reply{}, llm.Fail(llm.Refused, "").Using(tokens)
			case "output_text":
				text.WriteString(part.Text("text"))
			}
		}
	}
	reply.Text, reply.Tokens = text.String(), tokens
	reply.Native, err = approval.Marshal(items)
	return reply, err
}

// output is a message or a call.
type output struct {
	Type      string        `json:"type"`
	Status    string        `json:"status"`
	CallID    string        `json:"call_id"`
	Name      string        `json:"name"`
	Arguments wire.Quoted   `json:"arguments"`
	Content   []wire.Object `json:"content"`
}
