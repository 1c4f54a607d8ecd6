package approval

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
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

// Present reports whether a field came, and is not null.
func Present(field json.RawMessage) bool { return len(field) > 0 && string(field) != "null" }

// WriteWithList writes the object head, which must not be empty, with one more
// member: a list that is never held whole as text.
func WriteWithList[T any](w io.Writer, head any, name string, list []T, write func(T, io.Writer) error) error {
	text, err := Marshal(head)
	if err == nil {
		_, err = fmt.Fprintf(w, "%s,%q:[", text[:len(text)-1], name)
	}
	for i, item := range list {
		if err == nil && i > 0 {
			_, err = io.WriteString(w, ",")
		}
		if err == nil {
			err = write(item, w)
		}
	}
	if err == nil {
		_, err = io.WriteString(w, "]}")
	}
	return err
}

func orNull[T comparable](v T) *T {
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
