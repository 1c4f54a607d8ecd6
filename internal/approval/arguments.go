package approval

import (
	"bytes"
	"encoding/json"
	"strings"
)

// Arguments is the stored text of a call's arguments. Rules, pages, tool and
// log all read this one text, so no digit is ever lost to a float. Unless the
// call is invalid, it is one compact JSON object.
type Arguments string

// Field is one top-level argument.
type Field struct {
	Name  string
	Value json.RawMessage
}

// IsObject reports whether the text is a JSON object.
func (a Arguments) IsObject() bool {
	// The last brace spares a parse of each unfinished piece of a stream.
	s := strings.TrimSpace(string(a))
	return strings.HasPrefix(s, "{") && strings.HasSuffix(s, "}") && json.Valid([]byte(a))
}

// Fields returns the arguments in their written order, or nil for text that is
// not an object.
func (a Arguments) Fields() []Field {
	dec := json.NewDecoder(strings.NewReader(string(a)))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return nil
	}
	var fields []Field
	for dec.More() {
		key, err := dec.Token()
		name, ok := key.(string)
		var value json.RawMessage
		if err != nil || !ok || dec.Decode(&value) != nil {
			return nil
		}
		fields = append(fields, Field{name, value})
	}
	return fields
}

// Get returns one argument's JSON, or nil.
func (a Arguments) Get(name string) json.RawMessage {
	for _, f := range a.Fields() {
		if f.Name == name {
			return f.Value
		}
	}
	return nil
}

// Canonical returns a text that is equal for equal values, whatever their key
// order, escapes or spelling of numbers.
func (a Arguments) Canonical() string { return Canonical([]byte(a)) }

// Canonical is Arguments.Canonical for any JSON value. Other text stays as it is.
func Canonical(value json.RawMessage) string {
	dec := json.NewDecoder(bytes.NewReader(value))
	dec.UseNumber()
	var v any
	if dec.Decode(&v) != nil {
		return string(value)
	}
	out, err := Marshal(normalNumbers(v))
	if err != nil {
		return string(value)
	}
	return string(out)
}

// maxExponent is beyond any double; writing out a larger one could fill memory.
const maxExponent = 400

func normalNumbers(v any) any {
	switch v := v.(type) {
	case json.Number:
		if d, ok := Amount(v).Decimal(); ok && max(d.Exponent(), -d.Exponent()) <= maxExponent {
			return json.Number(d.String())
		}
	case []any:
		for i := range v {
			v[i] = normalNumbers(v[i])
		}
	case map[string]any:
		for k := range v {
			v[k] = normalNumbers(v[k])
		}
	}
	return v
}

// MarshalJSON writes an object as it is, and any other text as a string.
func (a Arguments) MarshalJSON() ([]byte, error) {
	// JSON readers limit nesting, and the arguments sit inside a call inside an event.
	if a.IsObject() && depth(string(a)) <= MaxDepth {
		return []byte(a), nil
	}
	return Marshal(string(a))
}

// UnmarshalJSON is the reverse of MarshalJSON.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Arguments(data)
	return nil
}

// depth returns how deeply valid JSON nests.
func depth(text string) int {
	deepest, level, quoted := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			level++
			deepest = max(deepest, level)
		case c == '}' || c == ']':
			level--
		}
	}
	return deepest
}
