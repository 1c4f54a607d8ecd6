package agent

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/llm"
)

// author is all that a step's native form is good for.
type author struct {
	model   string
	kind    config.ProviderKind // a provider can keep its name and change this
	setup   string
	profile string // the digest of its block, or "" for none
}

// message returns a message for the author's next request. Only its own steps
// go back in native form.
func (a author) message(m approval.Message) llm.Message {
	out := llm.Message{Assistant: m.Speaker == approval.SpeakerAssistant, Update: m.Speaker == approval.SpeakerGate, Text: m.Text}
	if m.Model == a.model && m.Setup == a.setup {
		out.Native = a.unlabel(m.Native)
	}
	for i, result := range m.Results {
		out.Calls = append(out.Calls, llm.Call{ModelCall: m.Calls[i], Result: result})
	}
	return out
}

// label returns {"<kind>": native} or {"<kind> <profile>": native}, with the native bytes untouched.
func (a author) label(native json.RawMessage) json.RawMessage {
	return slices.Concat(a.opening(), native, []byte("}"))
}

// unlabel returns nil for a step of another kind, or one made under another profile.
func (a author) unlabel(stored json.RawMessage) json.RawMessage {
	native, ok := bytes.CutPrefix(stored, a.opening())
	if !ok {
		return nil
	}
	return bytes.TrimSuffix(native, []byte("}"))
}

func (a author) opening() []byte {
	return []byte(`{"` + strings.TrimSpace(string(a.kind)+" "+a.profile) + `":`)
}
