package openai

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"countersign/internal/approval"
	"countersign/internal/llm"
	"countersign/internal/llm/wire"
)

type event struct {
	Type     string          `json:"type"`
	Delta    string          `json:"delta"`
	Item     json.RawMessage `json:"item"`
	Error    json.RawMessage `json:"error"`
	Response struct {
		Error             json.RawMessage `json:"error"`
		Usage             approval.Usage  `json:"usage"`
		IncompleteDetails struct {
			Reason string `json:"reason"`
		} `json:"incomplete_details"`
	} `json:"response"`
}

// read goes by the events themselves, since the SDK's stream reports no error
// after response.failed, a flat error event or an early close.
func read(events ssestream.Decoder, onText func(string)) (llm.Reply, error) {
	items := []json.RawMessage{}
	for events.Next() {
		data := events.Event().Data
		if wire.Blank(string(data)) || bytes.HasPrefix(data, []byte("[DONE]")) {
			continue
		}
		var e event
		if err := json.Unmarshal(data, &e); err != nil {
			return llm.Reply{}, err
		}
		switch {
		case e.Type == "response.output_text.delta":
			onText(e.Delta)
		case e.Type == "response.output_item.done": // the only form whose encrypted content is sure to replay
			items = append(items, e.Item)
		case e.Type == "response.completed":
			return assemble(items, e.Response.Usage)
		case e.Type == "response.incomplete":
			return llm.Reply{}, incomplete(e.Response.IncompleteDetails.Reason)
		case e.Type == "response.failed":
			return llm.Reply{}, wire.StreamFailure(e.Response.Error)
		case e.Type == "error", wire.Present(e.Error):
			return llm.Reply{}, wire.StreamFailure(data)
		}
	}
	return llm.Reply{}, cmp.Or[error](events.Err(), llm.Fail(llm.CutOff, "no response.completed"))
}

func incomplete(reason string) error {
	if reason == "content_filter" {
		return llm.Fail(llm.Refused, reason)
	}
	return llm.Fail(llm.Truncated, reason)
}

type output struct {
	Type      string          `json:"type"`
	Status    string          `json:"status"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments string          `json:"arguments"`
	Content   []outputContent `json:"content"`
}

type outputContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func assemble(items []json.RawMessage, usage approval.Usage) (llm.Reply, error) {
	native, err := wire.Marshal(items)
	if err != nil {
		return llm.Reply{}, err
	}
	var outputs []output
	if err := json.Unmarshal(native, &outputs); err != nil {
		return llm.Reply{}, err
	}
	reply := llm.Reply{Native: native, Usage: usage}
	for _, o := range outputs {
		if o.Status == "incomplete" {
			return llm.Reply{}, llm.Fail(llm.Truncated, "incomplete "+o.Type)
		}
		if o.Type == "function_call" {
			reply.Calls = append(reply.Calls, approval.ModelCall{ProviderID: o.CallID, Name: o.Name, Arguments: wire.Arguments(o.Arguments)})
		}
		for _, c := range o.Content {
			switch c.Type {
			case "refusal":
				return llm.Reply{}, llm.Fail(llm.Refused, "")
			case "output_text":
				reply.Text += c.Text
			}
		}
	}
	return reply, nil
}
