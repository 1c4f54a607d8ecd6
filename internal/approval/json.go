package approval

import (
	"bytes"
	"encoding/json"
)

// Marshal encodes JSON, and leaves <, > and & as they are, so that arguments keep their bytes.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), nil
}

// Quote writes a text as Marshal does.
func Quote(text string) json.RawMessage {
	quoted, _ := Marshal(text) // a string always encodes
	return quoted
}

// PlainText returns a string's content, nothing for null, and the JSON of anything else.
func PlainText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// Present reports whether a field came, and is not null.
func Present(field json.RawMessage) bool { return len(field) > 0 && string(field) != "null" }

// OrNull returns nil for the zero value, which JSON then writes as null.
func OrNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func orEmpty[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}
