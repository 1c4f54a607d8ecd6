package agent

import (
	"bytes"
	"encoding/json"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
)

// author is all that a step's native form is good for.
type author struct {
	model string
	kind  config.ProviderKind // a provider can keep its name and change this
	setup string
}

// history returns the messages for the author's next request. Only its own
// steps go back in native form.
func (a author) history(messages []approval.Message) []llm.Message {
	out := make([]llm.Message, len(messages))
	for i, m := range messages {
		out[i] = llm.Message{Assistant: m.Speaker == approval.SpeakerAssistant, Text: m.Text}
		if m.Model == a.model && m.Setup == a.setup {
			out[i].Native = a.unlabel(m.Native)
		}
		for j, result := range m.Results {
			out[i].Calls = append(out[i].Calls, llm.Call{ModelCall: m.Calls[j], Result: result})
		}
	}
	return out
}

// label returns {"<kind>": native}, with the native bytes untouched.
func (a author) label(native json.RawMessage) json.RawMessage {
	return slices.Concat(a.opening(), native, []byte("}"))
}

// unlabel returns nil for a step of another kind.
func (a author) unlabel(stored json.RawMessage) json.RawMessage {
	native, ok := bytes.CutPrefix(stored, a.opening())
	if !ok {
		return nil
	}
	return bytes.TrimSuffix(native, []byte("}"))
}

func (a author) opening() []byte { return []byte(`{"` + a.kind + `":`) }
