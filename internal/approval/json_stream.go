package approval

import (
	"fmt"
	"io"
	"iter"
)

// Part writes one or more members of a JSON object.
type Part func(io.Writer) error

// WriteObject writes a JSON object that is never held whole as text.
func WriteObject(w io.Writer, parts ...Part) error {
	return writeBetween(w, "{", "}", Each(parts), func(part Part, w io.Writer) error { return part(w) })
}

// Members is the part with the fields of a struct, which must have some.
func Members(v any) Part {
	return func(w io.Writer) error {
		text, err := Marshal(v)
		if err == nil {
			_, err = w.Write(text[1 : len(text)-1])
		}
		return err
	}
}

// List is the part with one array, written item by item.
func List[T any](name string, items iter.Seq2[T, error], write func(T, io.Writer) error) Part {
	return func(w io.Writer) error { return writeBetween(w, fmt.Sprintf("%q:[", name), "]", items, write) }
}

// Each gives List the items of a slice.
func Each[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// WriteCall writes a call as an item of a List.
func WriteCall(c Call, w io.Writer) error {
	text, err := c.MarshalJSON()
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

func writeBetween[T any](w io.Writer, opening, closing string, items iter.Seq2[T, error], write func(T, io.Writer) error) error {
	if _, err := io.WriteString(w, opening); err != nil {
		return err
	}
	separator := ""
	for item, err := range items {
		if err != nil {
			return err
		}
		if _, err := io.WriteString(w, separator); err != nil {
			return err
		}
		if err := write(item, w); err != nil {
			return err
		}
		separator = ","
	}
	_, err := io.WriteString(w, closing)
	return err
}
