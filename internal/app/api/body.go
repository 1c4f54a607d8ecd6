package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/httpdoor"
)

// body returns the request's JSON. An empty body is an empty object.
func (r *request) body() ([]byte, error) {
	data, err := httpdoor.ReadBody(r.w, r.Request)
	if err == nil && len(data) == 0 {
		return []byte("{}"), nil
	}
	return data, err
}

// read fills the fields from the request's body.
func (r *request) read(fields ...field) error {
	data, err := r.body()
	if err != nil {
		return err
	}
	return shape{"The body", approval.BadRequest}.read(data, fields...)
}

// field is a member that an object may have, and what reads its value.
type field struct {
	name string
	read func(value []byte) error
}

// mustBe is a value's wrong type. The shape that holds it words the refusal.
type mustBe string

func (m mustBe) Error() string { return "must be " + string(m) }

func typed[T any](name string, into *T, kind mustBe) field {
	return field{name, func(value []byte) error {
		if json.Unmarshal(value, into) != nil {
			return kind
		}
		return nil
	}}
}

func text[T ~string](name string, into *T) field { return typed(name, into, "a string") }

func integer(name string, into *int) field { return typed(name, into, "a whole number") }

// verbatim keeps a value's own bytes.
func verbatim(name string, into *json.RawMessage) field {
	return field{name, func(value []byte) error {
		*into = value
		return nil
	}}
}

// shape names a JSON object in refusals, and gives their code. Unlike
// json.Unmarshal into a struct, it lets no member go unread or overwrite another.
type shape struct {
	name string
	code approval.Code
}

// read matches names without regard to case. A null is the same as no member,
// except as arguments, which the engine judges as they were sent.
func (s shape) read(data []byte, fields ...field) error {
	return s.each(data, word, func(name string, value []byte) error {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		if i < 0 {
			return approval.Errorf(s.code, "%s has an unknown field, %.60q. It takes %s.", s.name, name, namesOf(fields))
		}
		if string(value) == "null" && name != "arguments" {
			return nil
		}
		err := fields[i].read(value)
		if kind, wrong := errors.AsType[mustBe](err); wrong {
			return approval.Errorf(s.code, "%s %v.", name, kind).At(name)
		}
		return err
	})
}

func namesOf(fields []field) string {
	if len(fields) == 0 {
		return "none"
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return strings.Join(names, ", ")
}

// each visits an object's members, whose names must differ once tidied.
func (s shape) each(data []byte, tidy func(string) string, visit func(name string, value []byte) error) error {
	members, err := membersOf(data)
	switch {
	case errors.Is(err, errNoObject):
		return approval.Errorf(s.code, "%s must be a JSON object.", s.name)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return approval.Errorf(approval.BadRequest, "The body is not valid JSON: it ends too early.")
	case err != nil:
		return approval.Errorf(approval.BadRequest, "The body is not valid JSON in UTF-8: %v.", err)
	}
	seen := map[string]bool{}
	for _, m := range members {
		name := tidy(m.Name)
		if seen[name] {
			return approval.Errorf(s.code, "%s has %.60q twice.", s.name, name)
		}
		seen[name] = true
		if err := visit(name, m.Value); err != nil {
			return err
		}
	}
	return nil
}

var errNoObject = errors.New("not an object")

func membersOf(data []byte) ([]approval.Field, error) {
	if members := approval.Arguments(data).Fields(); members != nil {
		return members, nil
	}
	// Going by tokens is many times slower, but says what is wrong and takes any depth.
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	if open, err := dec.Token(); err != nil {
		return nil, err
	} else if open != json.Delim('{') {
		return nil, errNoObject
	}
	var members []approval.Field
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return nil, err
		}
		start := dec.InputOffset()
		if err := skipValue(dec); err != nil {
			return nil, err
		}
		name, _ := key.(string)
		members = append(members, approval.Field{Name: name, Value: bytes.TrimLeft(data[start:dec.InputOffset()], ": \t\r\n")})
	}
	if _, err := dec.Token(); err != nil {
		return nil, err
	}
	if dec.InputOffset() < int64(len(data)) {
		return nil, errors.New("there is more after the object")
	}
	return members, nil
}

// skipValue goes by tokens, since Decode gives up on deep nesting, and
// arguments that are nested too deeply must become an invalid call.
func skipValue(dec *json.Decoder) error {
	for depth := 0; ; {
		token, err := dec.Token()
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if err != nil || depth == 0 {
			return err
		}
	}
}
