package wire

import (
	"encoding/json"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/llm"
)

// Object is a JSON object whose values keep their bytes, known to us or not.
type Object map[string]json.RawMessage

// Text returns a field that is a string, and otherwise "".
func (o Object) Text(key string) string {
	var s string
	if json.Unmarshal(o[key], &s) != nil {
		return ""
	}
	return s
}

// SetText sets a field to a string.
func (o Object) SetText(key, value string) {
	o[key], _ = approval.Marshal(value) // a string always encodes
}

// Blank reports whether providers would refuse s as empty text.
func Blank(s string) bool { return strings.TrimSpace(s) == "" }

// Arguments returns a call's arguments as they came. A call without any has {}.
func Arguments(s string) string {
	if Blank(s) {
		return "{}"
	}
	return s
}

// Quoted is JSON that comes inside a string, except from servers that send the value itself.
type Quoted string

// UnmarshalJSON implements json.Unmarshaler.
func (q *Quoted) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || !approval.Present(data) {
		return json.Unmarshal(data, (*string)(q))
	}
	*q = Quoted(data)
	return nil
}

// Body is the top level of a request, which is open to an agent's options.
type Body map[string]any

// reserved are the fields that the loop depends on, in any of the formats.
var reserved = []string{
	"model", "stream", "messages", "input", "contents", "system", "instructions", "systemInstruction", "system_instruction",
	"tools", "tool_choice", "toolConfig", "tool_config", "n", "candidateCount", "previous_response_id", "conversation",
}

// Apply adds options. They replace our defaults, and null removes one.
func (b Body) Apply(options map[string]json.RawMessage) error {
	for name, value := range options {
		switch {
		case slices.Contains(reserved, name):
			return llm.Fail(llm.BadOptions, name)
		case approval.Present(value):
			b[name] = value
		default:
			delete(b, name)
		}
	}
	return nil
}

// Encode returns the body's JSON with options applied.
func (b Body) Encode(options map[string]json.RawMessage) ([]byte, error) {
	if err := b.Apply(options); err != nil {
		return nil, err
	}
	return approval.Marshal(b)
}

// Is returns a test for objects of one type.
func Is(kind string) func(Object) bool {
	return func(o Object) bool { return o.Text("type") == kind }
}
